"""Passes an adapter's samples to the feed, one at a time or in batches."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from headrace.api.source import Feed, GoodValue, Sample, Signal
from headrace.messages.limits import MAX_MESSAGE_BYTES

_MAX_BATCH_BYTES = MAX_MESSAGE_BYTES // 2
# An upper estimate of the encoded size of a sample's timestamps and member names.
_SAMPLE_BYTES = 256


@dataclass(slots=True)
class _Batch:
    samples: list[Sample] = field(default_factory=list)
    size: int = 0


class Batcher:
    """Collects each signal's samples for `batch_ms`, and publishes them as one signal update.

    With a `batch_ms` of 0, each sample is published at once. A batch is sent early if it would grow
    past half the message size limit. Call `close` when the adapter stops.
    """

    def __init__(self, feed: Feed, batch_ms: int) -> None:
        self._feed = feed
        self._open: dict[Signal, _Batch] = {}
        self._timer: asyncio.TimerHandle | None = None
        self.set_interval(batch_ms)

    def set_interval(self, batch_ms: int) -> None:
        """Send the open batches, and use another interval from now on."""
        self.close()
        self._seconds = batch_ms / 1000
        # A plugin's tests may pass a stand-in for `Feed` that is older than this method.
        if batch_ms and hasattr(self._feed, "batching"):
            self._feed.batching(batch_ms)

    def add(self, signal: Signal, sample: Sample) -> None:
        """Add a sample without waiting. As with `Feed.offer`, a full spool causes counted loss."""
        if not self._seconds:
            self._feed.offer(signal, (sample,))
            return
        size = _size_of(sample)
        batch = self._open.get(signal)
        if batch is None or batch.size + size > _MAX_BATCH_BYTES:
            if batch:
                self._send(signal, batch)
            batch = self._open[signal] = _Batch()
        batch.samples.append(sample)
        batch.size += size
        # The batch interval may be longer than the time after which a signal counts as stale.
        self._feed.heard(signal, sample.fault)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._seconds, self.close)

    def add_values(self, values: Sequence[GoodValue], server_time: datetime | None = None) -> None:
        """Add a good sample for each value, as `Feed.offer_values` takes them."""
        if not self._seconds:
            self._feed.offer_values(values, server_time)
            return
        for value in values:
            self.add(value.signal, value.as_sample(server_time))

    def retire(self, signal: Signal) -> None:
        """Send the signal's open batch, then retire it. A later batch would declare it again."""
        if batch := self._open.pop(signal, None):
            self._send(signal, batch)
        self._feed.retire(signal)

    def close(self) -> None:
        """Send the open batches."""
        if self._timer:
            self._timer.cancel()
        batches = self._open
        self._open = {}
        self._timer = None
        for signal, batch in batches.items():
            self._send(signal, batch)

    def _send(self, signal: Signal, batch: _Batch) -> None:
        """Offer a batch. Count it as lost after an error, which must not cost the other batches."""
        try:
            self._feed.offer(signal, batch.samples)
        except Exception as error:
            cause = f"a batch of {signal.name} cannot be published: {error!r}"
            self._feed.lost(len(batch.samples), cause)


def _size_of(sample: Sample) -> int:
    if type(sample.value) in (str, list, dict):
        return _SAMPLE_BYTES + len(msgspec.json.encode(sample.value))
    return _SAMPLE_BYTES
