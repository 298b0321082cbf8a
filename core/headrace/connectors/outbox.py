"""Holds an adapter's samples until the feed takes them, in batches where asked."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import msgspec

from headrace.connectors.adapter import Feed, Sample, Signal
from headrace.messages.limits import MAX_MESSAGE_BYTES
from headrace.tasks import run_together

MAX_WAITING_BYTES = 64 * MAX_MESSAGE_BYTES
_MAX_BATCH_BYTES = MAX_MESSAGE_BYTES // 2
# A generous guess at a sample's timestamps and member names, once encoded.
_SAMPLE_BYTES = 256
_PARTING_SECONDS = 2
_MESSAGES_PER_TURN = 1000


@dataclass(slots=True)
class _Batch:
    signal: Signal
    samples: list[Sample] = field(default_factory=list)
    size: int = 0


class Outbox:
    """Every sample added is published or counted as lost by the time the `async with` ends."""

    def __init__(self, feed: Feed, batch_ms: int) -> None:
        self._feed = feed
        self._batch_seconds = batch_ms / 1000
        self._open: dict[Signal, _Batch] = {}
        self._waiting: deque[_Batch] = deque()
        self._waiting_bytes = 0
        self._has_work = asyncio.Event()
        self._is_idle = asyncio.Event()
        self._is_idle.set()

    def add(self, signal: Signal, sample: Sample) -> None:
        size = _size_of(sample)
        if not self._batch_seconds:
            self._queue(_Batch(signal, [sample], size))
            return
        batch = self._open.get(signal)
        if batch is None or batch.size + size > _MAX_BATCH_BYTES:
            if batch:
                self._queue(batch)
            batch = self._open[signal] = _Batch(signal)
        batch.samples.append(sample)
        batch.size += size

    async def caught_up(self) -> None:
        """An adapter that polls waits here, so that a slow bus slows it and nothing is dropped."""
        await self._is_idle.wait()

    async def run(self) -> None:
        if self._batch_seconds:
            await run_together(self._send_forever(), self._close_batches_forever())
        else:
            await self._send_forever()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._close_batches()
        failed = isinstance(error, Exception)
        if failed and self._waiting:
            # The runtime sees the error only after the wait below, which may be long.
            self._feed.disconnected(str(error))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None if failed else _PARTING_SECONDS):
                    await self._send_waiting()
        finally:
            if unsent := sum(len(batch.samples) for batch in self._waiting):
                self._feed.lost(unsent, "the adapter stopped before the bus took them")

    def _queue(self, batch: _Batch) -> None:
        self._waiting.append(batch)
        self._waiting_bytes += batch.size
        self._is_idle.clear()
        self._has_work.set()
        while self._waiting_bytes > MAX_WAITING_BYTES:
            oldest = self._waiting.popleft()
            self._waiting_bytes -= oldest.size
            self._feed.lost(len(oldest.samples), "readings arrived faster than the bus took them")

    def _close_batches(self) -> None:
        for batch in self._open.values():
            self._queue(batch)
        self._open.clear()

    async def _close_batches_forever(self) -> None:
        while True:
            await asyncio.sleep(self._batch_seconds)
            self._close_batches()

    async def _send_forever(self) -> None:
        while True:
            await self._has_work.wait()
            await self._send_waiting()
            self._has_work.clear()
            self._is_idle.set()

    async def _send_waiting(self) -> None:
        sent = 0
        while self._waiting:
            batch = self._waiting.popleft()
            self._waiting_bytes -= batch.size
            try:
                await self._feed.publish(batch.signal, batch.samples)
            except BaseException:
                self._waiting.appendleft(batch)
                self._waiting_bytes += batch.size
                raise
            sent += 1
            if sent % _MESSAGES_PER_TURN == 0:
                # A feed with room never suspends, and the connection needs its turn.
                await asyncio.sleep(0)


def _size_of(sample: Sample) -> int:
    if type(sample.value) in (str, list, dict):
        return _SAMPLE_BYTES + len(msgspec.json.encode(sample.value))
    return _SAMPLE_BYTES
