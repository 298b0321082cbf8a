"""Queues an adapter's records until the bus has them: briefly in memory, then in the spool.

Records form one queue, and each has a position in it. The bus has the records up to `_sent`, the
spool has those from there up to `_stored`, and memory has the rest. They are always sent in order.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TypeVar

from headrace.bus import streams
from headrace.bus.protocol import Outgoing
from headrace.bus.records import NUMBER, RECV_MS, message_record, relayed_watermarks, watermarks
from headrace.messages.limits import MIB
from headrace.messages.message import Message
from headrace.resources.plan import Plan
from headrace.runtime.process.retry import describe, keep_trying
from headrace.runtime.source.clock import WatermarkSchedule
from headrace.runtime.source.record_queue import RecordQueue
from headrace.runtime.source.spool import Damaged, Spool, SpoolError
from headrace.runtime.source.uplink import CHECK_SECONDS, Uplink
from headrace.tasks import finishes_within, run_together
from headrace.telemetry import tracing

T = TypeVar("T")

STALLED_SECONDS = 5.0
_BATCH_RECORDS = 5000
_BATCH_BYTES = 4 * MIB
# One batch on its way, and the next one ready.
_PACE_RECORDS = 2 * _BATCH_RECORDS
# Back to back, a busy Source's small transactions would cost more than their records.
_SEND_INTERVAL_SECONDS = 0.02
# A healthy bus responds sooner than this, so the disk is written only during a fault.
_SPOOL_AFTER_SECONDS = 0.25
_URGENT_SPOOL_AFTER_SECONDS = 0.02
_DISK_RETRY_SECONDS = 0.5


class Loss(StrEnum):
    """The reasons under which lost readings are counted."""

    NOT_RECEIVED = "NotReceived"
    SPOOL_FULL = "SpoolFull"
    SPOOL_DAMAGED = "SpoolDamaged"


class Publisher:
    """Sends a Source's records to the bus in order, and spools them during an outage."""

    def __init__(
        self,
        uplink: Uplink,
        origin: str,
        spool: Spool,
        on_loss: Callable[[int, Loss, str], None],
        now_ms: Callable[[], int],
    ) -> None:
        self._uplink = uplink
        self._origin = origin
        self._spool = spool
        self._on_loss = on_loss
        self._now_ms = now_ms
        self._started_ms = now_ms()
        self._watermark_schedule = WatermarkSchedule()
        self._held_since = math.inf
        """No watermark passes this receive time, as relayed messages may still come from there."""
        self._next_hold: tuple[int, float] = 0, math.inf
        """A queue position, and the `_held_since` that applies once it has been sent."""
        # Each process has its own producer id, and spooled records keep theirs, so no sequence
        # number is used twice.
        self._number_format = secrets.token_hex(6).encode() + b":%d"
        self._last_number = self._sent = self._stored = 0
        self._memory = RecordQueue()
        self._latest_overflow: dict[str, tuple[Message, int]] = {}
        self._disk = uplink.spool_thread()
        self._added = asyncio.Event()
        self._advanced = asyncio.Event()
        self._sending_since: float | None = None
        self._send_fault = ""
        self._can_spool = True
        self._is_awaited = False
        """Whether the adapter waits for its records to be durable, so that delays slow it down."""
        self.max_spool_bytes = 0
        self.published = 0
        self.is_spool_full = False
        self.disk_fault = ""
        """Why the spool cannot be written, for any cause other than its size limit."""

    def __len__(self) -> int:
        return self.spooled + len(self._memory) + len(self._latest_overflow)

    @property
    def spooled(self) -> int:
        return self._stored - self._sent

    @property
    def spool_bytes(self) -> int:
        return self._spool.bytes

    @property
    def fault(self) -> str:
        """Why the bus is not accepting records, or an empty string."""
        if not self._send_fault and self._send_has_taken_over(STALLED_SECONDS):
            return f"the bus has not answered for over {STALLED_SECONDS:g} s"
        return self._send_fault

    @property
    def has_room(self) -> bool:
        """Whether more records can be queued.

        Memory does not extend a full spool, because a crash would lose those readings uncounted.
        """
        return self._uplink.has_room(self._memory.bytes) and not (self.is_spool_full and self.fault)

    @property
    def can_queue_at_once(self) -> bool:
        """Whether there is room, and no message that `offer` has kept must go first."""
        return self.has_room and not self._latest_overflow

    async def wait_for_room(self) -> None:
        await self._wait_until(lambda: self.has_room)

    async def pace(self) -> None:
        """Yield, and wait while memory has a backlog that the bus or the spool will take.

        An event loop that never waits keeps the GIL from the threads that write to them.
        """
        await asyncio.sleep(0)
        await self._wait_until(
            lambda: len(self._memory) < _PACE_RECORDS or self.is_spool_full or bool(self.disk_fault)
        )

    def follow(self, plan: Plan) -> None:
        """Send the watermarks that this plan's windows need."""
        self._watermark_schedule.follow(plan)
        self._added.set()

    def hold_windows(self, since_ms: int | None) -> None:
        self._advance_hold()
        since = math.inf if since_ms is None else since_ms
        self._next_hold = self._stored + len(self._memory), since
        if since < self._held_since:
            self._held_since = since
            self._watermark_schedule.make_due()
            self._added.set()

    async def durable(self) -> None:
        """Wait as `stored` does, and from now on send without waiting for other Sources."""
        self._is_awaited = True
        await self.stored()

    async def stored(self) -> None:
        """Wait until every record queued so far is on the bus or in the spool."""
        position = self._stored + len(self._memory)
        await self._wait_until(lambda: self._stored >= position)

    async def settled(self) -> None:
        """Wait until everything is on the bus, or in the spool if the bus is unavailable."""
        while len(self) and (self._memory or self._latest_overflow or not self.fault):
            await finishes_within(0.1, self._advanced.wait())

    def offer(self, message: Message, readings: int) -> None:
        """Queue a message without waiting.

        When there is no room, keep only each topic's newest message, because its value may never
        change again. Count the readings that it replaces as lost.
        """
        if self.has_room:
            if self._latest_overflow:
                # Another Source has made the room, and older readings must go first.
                self._queue_overflow()
            self.add_message(message)
            return
        if replaced := self._latest_overflow.pop(message.topic, None):
            self._on_loss(replaced[1], Loss.SPOOL_FULL, "the spool is full")
        self._latest_overflow[message.topic] = message, readings

    def add_message(self, message: Message) -> None:
        if tracing.is_sampled():
            message.trace = tracing.start(message, self._origin)
        self._last_number += 1
        number = [(NUMBER, self._number_format % self._last_number)]
        self.add(message_record(streams.BUS, message, self._origin, number))

    def add_messages(self, tenant: str, recv_ms: int, messages: list[tuple[str, bytes]]) -> None:
        """Queue topics and payloads as `add_message` would, at half the cost."""
        if tracing.is_enabled():
            for topic, payload in messages:
                self.add_message(Message(topic, tenant, recv_ms, payload))
            return
        shared = message_record(streams.BUS, Message("", tenant, recv_ms, b""), self._origin)
        records = []
        for number, (topic, payload) in enumerate(messages, self._last_number + 1):
            headers = [*shared.headers, (NUMBER, self._number_format % number)]
            fields = streams.BUS, topic.encode(), payload, headers, None
            records.append(tuple.__new__(Outgoing, fields))
        self.add(*records)
        self._last_number += len(messages)

    def add_relayed(
        self, tenant: str, producer: str, messages: Iterable[tuple[int, Message]]
    ) -> None:
        """Queue messages under the numbers that their sender has given them."""
        for number, sent in messages:
            message = Message(sent.topic, tenant, sent.recv_ms, sent.payload, rollup=sent.rollup)
            header = NUMBER, f"{producer}:{number}".encode()
            self.add(message_record(streams.BUS, message, self._origin, [header]))

    def add(self, *records: Outgoing) -> None:
        self._uplink.memory_bytes += self._memory.extend(records)
        self._added.set()

    async def open(self) -> None:
        """Open the spool that an earlier process left. Data still flows if the disk is unusable."""
        self._uplink.sources += 1
        try:
            try:
                self._sent = await self._on_disk(self._spool.open)
                self._stored = self._spool.last
            except Damaged as error:
                await self._quarantine_spool(error)
        except SpoolError as error:
            # The file's positions are unknown, so leave it untouched for the next start.
            self._can_spool = False
            self.disk_fault = str(error)

    async def run(self) -> None:
        sending = keep_trying(self._origin, self._send, asyncio.Event(), self._on_send_error)
        await (run_together(sending, self._store()) if self._can_spool else sending)

    async def aclose(self) -> None:
        """Spool what is still in memory, and count what does not fit as lost. Call after `run`."""
        try:
            self._queue_overflow()
            while self._can_spool and self._memory and await self._store_batch():
                pass
        finally:
            self._uplink.sources -= 1
            self._uplink.memory_bytes -= self._memory.bytes
        metadata = (streams.POINTS, streams.SOURCES)
        if unsent := sum(record.stream not in metadata for record in self._memory):
            self._on_loss(unsent, Loss.SPOOL_FULL, "the adapter stopped with no room in its spool")
        await self._on_disk(self._close_spool)

    def _close_spool(self) -> None:
        # The stop may have come between a send and its discard, and the next start would repeat it.
        if self._can_spool and self._spool.bytes:
            self._spool.discard(self._sent)
        self._spool.close()

    async def _send(self) -> None:
        schedule = self._watermark_schedule
        while True:
            while not (self.spooled or self._memory or self._send_fault):
                if schedule.is_due(now := self._now_ms()):
                    break
                await finishes_within(schedule.seconds_to_wait(now), self._wait_for_record())
            batch, through = await self._read_spool() if self.spooled else self._oldest_in_memory()
            # After an error the same records are sent again. Shards deduplicate them by number.
            self._sending_since = began = time.monotonic()
            sent_until = self._sent_until(batch, through)
            if sent_until and schedule.is_due(sent_until):
                if not schedule.has_sent:
                    await self._announce_start(batch)
                marks = self._watermarks(sent_until)
                held_since = self._held_since
                await self._publish(batch + marks)
                schedule.note_sent(sent_until)
                if self._held_since < held_since:
                    schedule.make_due()
            else:
                await self._publish(batch)
            self._sending_since = None
            self._send_fault = ""
            self.published += [record.stream for record in batch].count(streams.BUS)
            self._sent = through
            had_spool = self._spool.bytes
            self._advance(through)
            if had_spool:
                await self._on_disk(lambda: self._spool.discard(self._sent))
            elif not self._is_awaited and len(self._memory) < _BATCH_RECORDS:
                await asyncio.sleep(began + _SEND_INTERVAL_SECONDS - time.monotonic())

    async def _publish(self, records: list[Outgoing]) -> None:
        if self._send_fault:
            # Alone, so that a batch which the bus refuses does not fail other Sources' again.
            await self._uplink.bus.publish(records)
        else:
            await self._uplink.publish(records, is_urgent=self._is_awaited or bool(self.spooled))

    async def _announce_start(self, batch: list[Outgoing]) -> None:
        """Let windows learn of a restart before they get the readings that follow it."""
        if first_ms := _first_time(batch):
            await self._publish(self._watermarks(first_ms))
            # A watermark counts only for the records of later milliseconds.
            await asyncio.sleep(0.002)

    def _watermarks(self, sent_until: int) -> list[Outgoing]:
        partitions = self._uplink.bus.layout.bus
        self._advance_hold()
        if self._held_since == math.inf:
            return watermarks(self._origin, sent_until, self._started_ms, partitions)
        return relayed_watermarks(self._origin, int(min(sent_until, self._held_since)), partitions)

    def _advance_hold(self) -> None:
        position, since = self._next_hold
        if self._sent >= position:
            self._held_since = since

    def _sent_until(self, batch: list[Outgoing], through: int) -> int:
        """Return the receive time before which nothing is left once the batch is sent, or 0."""
        if through >= self._stored + len(self._memory) and not self._latest_overflow:
            return self._now_ms()
        return _first_time(reversed(batch))

    async def _read_spool(self) -> tuple[list[Outgoing], int]:
        # After an outage every Source of the host reads its spool at the same time.
        max_bytes = self._uplink.share_bytes // 4
        try:
            batch, through = await self._on_disk(lambda: self._spool.read(self._sent, max_bytes))
        except Damaged as error:
            await self._quarantine_spool(error)
            return [], self._sent
        if unreadable := through - self._sent - len(batch):
            self._on_loss(unreadable, Loss.SPOOL_DAMAGED, f"{self._spool.path} is damaged")
        return batch, through

    async def _quarantine_spool(self, error: Damaged) -> None:
        await self._on_disk(self._spool.quarantine)
        # A file that cannot be opened held an unknown number of records. Count it as one.
        self._on_loss(self.spooled or 1, Loss.SPOOL_DAMAGED, f"{error}; it is kept as *.damaged")
        self._sent = self._stored

    async def _store(self) -> None:
        while True:
            while not self._memory:
                await self._wait_for_record()
            is_stuck = self._send_fault or self._send_has_taken_over(_SPOOL_AFTER_SECONDS)
            is_urgent = is_stuck or self.spooled > _BATCH_RECORDS
            overdue = self._stored + len(self._memory)
            if await finishes_within(
                _URGENT_SPOOL_AFTER_SECONDS if is_urgent else _SPOOL_AFTER_SECONDS, self.stored()
            ):
                continue
            # A host that is short of CPU would only fall further behind by writing every spool.
            while self._stored < overdue and self._waits_only_for_its_turn():
                await finishes_within(CHECK_SECONDS, self._advanced.wait())
            if self._stored >= overdue:
                continue
            position = self._stored + len(self._memory)
            while self._stored < position:
                if not await self._store_batch():
                    await asyncio.sleep(_DISK_RETRY_SECONDS)

    def _waits_only_for_its_turn(self) -> bool:
        has_backlog = max(self.spooled, len(self._memory)) > _BATCH_RECORDS
        return self._uplink.is_flowing and not (self._send_fault or has_backlog)

    async def _store_batch(self) -> bool:
        after = self._stored
        batch, through = self._oldest_in_memory()
        try:
            last = await self._on_disk(
                lambda: self._spool.append(after, batch, self.max_spool_bytes)
            )
        except SpoolError as error:
            self.is_spool_full = False
            self.disk_fault = str(error)
            self._advance(after)
            return False
        self.is_spool_full = last < through
        self.disk_fault = ""
        self._advance(last)
        if self._sent >= last:
            # The bus accepted these records while they were being spooled.
            await self._on_disk(lambda: self._spool.discard(self._sent))
        return last >= through

    def _oldest_in_memory(self) -> tuple[list[Outgoing], int]:
        batch = self._memory.oldest(_BATCH_RECORDS, _BATCH_BYTES)
        return batch, self._stored + len(batch)

    def _advance(self, position: int) -> None:
        self._uplink.memory_bytes -= self._memory.drop(max(0, position - self._stored))
        self._stored = max(self._stored, position)
        if self._sent == self._stored and self._can_spool and not self._memory:
            self.is_spool_full = False
            self.disk_fault = ""
        if self.has_room:
            self._queue_overflow()
        self._advanced.set()
        self._advanced = asyncio.Event()

    def _queue_overflow(self) -> None:
        for message, _ in self._latest_overflow.values():
            self.add_message(message)
        self._latest_overflow.clear()

    async def _wait_for_record(self) -> None:
        self._added.clear()
        await self._added.wait()

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._advanced.wait()

    async def _on_disk(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._disk, work)

    def _send_has_taken_over(self, seconds: float) -> bool:
        since = self._sending_since
        return since is not None and time.monotonic() - since > seconds

    def _on_send_error(self, error: Exception) -> None:
        self._send_fault = describe(error)


def _first_time(records: Iterable[Outgoing]) -> int:
    """Return the receive time of the first reading, or 0."""
    readings = (record for record in records if record.stream == streams.BUS)
    return next((int(dict(record.headers)[RECV_MS]) for record in readings), 0)
