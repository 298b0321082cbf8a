"""The runtime's implementation of `Feed`. An edit that restarts the adapter makes a new one."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from itertools import groupby, islice

from headrace.api.source import App, GoodValue, Listener, Sample, Signal
from headrace.bus.points import point_record, point_tombstone
from headrace.bus.records import dead_letter_record
from headrace.messages.decoding import check, check_limits
from headrace.messages.limits import MAX_MESSAGE_BYTES, MIB
from headrace.messages.message import Message
from headrace.messages.outcomes import Count, DeadLetter
from headrace.messages.refusal import Cause, Refused
from headrace.messages.topics import topic_problem
from headrace.messages.values import Json
from headrace.resources.kinds import SOURCE, subject
from headrace.resources.metadata import PointMetadata, as_label
from headrace.resources.source import SourceSpec
from headrace.runtime.source.clock import ReceiveClock
from headrace.runtime.source.encoder import SignalEncoder
from headrace.runtime.source.gaps import GapReason
from headrace.runtime.source.memory import SourceMemory
from headrace.runtime.source.progress import Progress
from headrace.runtime.source.publisher import Loss, Publisher
from headrace.runtime.source.signal_health import SignalHealth
from headrace.status.report import Activity, ReadingGap, Reason, note_error

log = logging.getLogger(__name__)

# After this long on one connection, a signal that was not declared again counts as removed.
FORGET_SECONDS = 600.0
_MAX_LIMITS_SHOWN = 5
_LOSS_LOG_INTERVAL_SECONDS = 10
# By this much a batch can exceed the room that it has waited for.
_MAX_BYTES_AT_ONCE = MIB // 4
_MAX_VALUES_AT_ONCE = 256
_NUMBER_TYPES = (float, int, bool)
_HOLDS_WINDOWS = "holdsWindows"
"""The note that names the connector which holds windows open, if one does."""


class SourceTotals:
    """Counters and alarm state kept across edits of a Source."""

    def __init__(
        self, installation: str, name: str, lost: int, is_alarmed: bool, progress: Progress
    ) -> None:
        self.progress = progress
        self.name = name
        self.subject = subject(SOURCE, name)
        self.installation = installation
        self.activity = Activity()
        self.received = self.refused = 0
        self.lost = lost
        self.is_alarmed = is_alarmed
        self.activity.restore(self.counts(0))
        self.clock = ReceiveClock(self._note_clock_step)
        self._next_log_at: dict[str, float] = {}

    def _note_clock_step(self, text: str) -> None:
        note_error(self.activity, text)
        log.warning("%s: %s", self.subject, text)

    def count_loss(self, count: int, reason: Loss, cause: str) -> None:
        self.activity.attribute(Count.LOST, reason, count)
        self.lost += count
        self.progress.lose(reason, cause)
        if time.monotonic() >= self._next_log_at.get(reason, 0):
            self._next_log_at[reason] = time.monotonic() + _LOSS_LOG_INTERVAL_SECONDS
            note_error(self.activity, f"readings were lost: {cause}")
            log.error("%s lost readings, %d so far: %s", self.subject, self.lost, cause)

    def counts(self, published: int) -> dict[str, int]:
        counts = {Count.IN: self.received, Count.DEAD_LETTERS: self.refused, Count.LOST: self.lost}
        return {Count.OUT.value: published} | {
            kind.value: total for kind, total in counts.items() if total
        }


class SourceFeed:
    """Encodes what an adapter publishes, queues it for the bus, and tracks the Source's health."""

    serving: Callable[[App], AbstractAsyncContextManager[Listener]]
    """Set by the runner, because the listener belongs to the process."""

    def __init__(
        self, spec: SourceSpec, publisher: Publisher, totals: SourceTotals, memory: SourceMemory
    ) -> None:
        self._publisher = publisher
        self._totals = totals
        self._memory = memory
        self._gaps = totals.progress.gaps
        self._gaps.on_close = self._publish_gap
        self._declared: dict[str, Signal] = {}
        """The signals of the running adapter, by identity."""
        self._described: dict[str, tuple[str, PointMetadata | None]] = {}
        """The name and metadata that were published for each topic."""
        self._limits: dict[str, str] = {}
        self._forget_at: float | None = None
        self.installation = totals.installation
        self.source = totals.name
        self.health = SignalHealth(spec.health_thresholds.stale_signal_secs)
        self.link = (Reason.STARTING, "connecting")
        self.tenant = spec.tenant
        self._connector = spec.connector
        self._use(spec)
        publisher.hold_windows(0 if self.recall(_HOLDS_WINDOWS) == spec.connector else None)

    def edit(self, spec: SourceSpec) -> None:
        """Switch to a spec that the running adapter has accepted. It then calls `connected`."""
        self._use(spec)
        self.declare(self._declared.values())
        self._forget_at = None
        if self.link[0] == Reason.RUNNING:
            self.link = (Reason.APPLYING, "applying an edit")

    def restart(self) -> None:
        """Prepare for a new instance of the adapter, which declares its own signals."""
        self.health.restart()
        self._gaps.new_connection()
        self._declared = {}
        self._limits = {}
        self._totals.activity.limits = {}

    def forget_removed(self) -> None:
        """Delete the metadata of removed signals, once the adapter has had time to find its own."""
        if self._forget_at is None or time.monotonic() < self._forget_at:
            return
        self._forget_at = math.inf
        topics = set(map(self._topics.topic, self._declared))
        self._memory.forget_points({(self.tenant, topic) for topic in topics})
        self._described = {topic: self._described[topic] for topic in topics}
        self._encoder.retire_all()

    def declare(self, signals: Iterable[Signal]) -> None:
        signals = list(signals)
        self._topics.assign(signals)
        self.health.expect(signals, time.monotonic())
        for signal in signals:
            self._declared[signal.identity] = signal
            topic = self._topics.topic(signal.identity)
            if self._described.get(topic) != (signal.name, signal.metadata):
                self._described[topic] = signal.name, signal.metadata
                self._topics.described_with(signal.identity).add(topic)
                metadata = PointMetadata(name=as_label(signal.name)).overlaid(signal.metadata)
                self._publisher.add(point_record(self.tenant, topic, metadata))

    def retire(self, signal: Signal) -> None:
        self._encoder.retire(signal)
        self.health.retire(signal)
        if self._declared.pop(signal.identity, None):
            topic = self._topics.topic(signal.identity)
            del self._described[topic]
            self._topics.described_with(signal.identity).discard(topic)
            self._publisher.add(point_tombstone(self.tenant, topic))

    async def publish(self, signal: Signal, samples: Sequence[Sample]) -> None:
        # Wait first, so that a cancelled call has accepted nothing.
        if not self._publisher.has_room:
            await self._publisher.wait_for_room()
        self.offer(signal, samples)

    def offer(self, signal: Signal, samples: Sequence[Sample]) -> None:
        if signal.identity not in self._declared:
            self.declare([signal])
        if samples:
            self.heard(signal, samples[-1].fault)
        message = self._encoder.message(signal, samples, self._totals.clock.now_ms())
        self._totals.received += 1
        try:
            # The check costs as much as the encoding. Skip it for a single number, which cannot
            # exceed a limit.
            if (
                len(samples) != 1
                or type(samples[0].value) not in _NUMBER_TYPES
                or len(message.payload) > MAX_MESSAGE_BYTES
            ):
                check_limits(message.payload)
        except Refused as refusal:
            if self._publisher.has_room:
                self._dead_letter(message, refusal)
            else:
                self._totals.count_loss(len(samples), Loss.SPOOL_FULL, "the spool is full")
        else:
            self._publisher.offer(message, len(samples))

    def offer_values(
        self, values: Sequence[GoodValue], server_time: datetime | None = None
    ) -> None:
        for start in range(0, len(values), _MAX_VALUES_AT_ONCE):
            part = values[start : start + _MAX_VALUES_AT_ONCE]
            for are_numbers, group in groupby(part, _is_finite_number):
                run = list(group)
                if are_numbers and self._offer_numbers(run, server_time):
                    continue
                for value in run:
                    self.offer(value.signal, [value.as_sample(server_time)])

    def heard(self, signal: Signal, fault: str | None = None) -> None:
        now = time.monotonic()
        self.health.heard(signal, fault, now)
        if not fault:
            self._gaps.heard_at = now

    async def publish_message(
        self, topic: str, payload: bytes, *, tenant: str | None = None
    ) -> str | None:
        await self._publisher.wait_for_room()
        message = self._new_message(topic, payload, tenant)
        try:
            _check(topic, payload)
        except Refused as refusal:
            self._dead_letter(message, refusal)
            return str(refusal)
        self._publisher.add_message(message)
        self._gaps.heard_at = time.monotonic()
        return None

    async def publish_messages(
        self,
        payloads: Sequence[tuple[Signal, bytes]],
        convert: Callable[[bytes], bytes],
        on_refusal: Callable[[int, Refused], None] | None = None,
    ) -> int:
        await self._publisher.wait_for_room()
        recv_ms = self._totals.clock.now_ms()
        now = time.monotonic()
        accepted = []
        count = size = 0
        for signal, payload in payloads:
            fault = None
            try:
                payload = convert(payload)
                _check(signal.id, payload)
            except Refused as refusal:
                self._dead_letter(Message(signal.id, self.tenant, recv_ms, payload), refusal)
                fault = str(refusal)
                if on_refusal:
                    on_refusal(count, refusal)
            else:
                accepted.append((signal.id, payload))
            self.health.heard(signal, fault, now)
            count += 1
            size += len(signal.id) + len(payload)
            if size >= _MAX_BYTES_AT_ONCE:
                break
        self._totals.received += count
        if accepted:
            self._publisher.add_messages(self.tenant, recv_ms, accepted)
            self._gaps.heard_at = now
        return count

    async def publish_relayed(
        self,
        producer: str,
        messages: Sequence[tuple[int, Message]],
        points: Mapping[str, PointMetadata],
    ) -> None:
        for _, message in messages:
            _check(message.topic, message.payload)
        await self._publisher.wait_for_room()
        for topic, metadata in points.items():
            self._publisher.add(point_record(self.tenant, topic, metadata))
        # With the Source's name, so that no sender can have another Source's messages skipped.
        self._publisher.add_relayed(self.tenant, f"{self.source}/{producer}", messages)
        self._totals.received += len(messages)
        self._gaps.heard_at = time.monotonic()

    def hold_windows(self, since_ms: int | None) -> None:
        self.remember(_HOLDS_WINDOWS, None if since_ms is None else self._connector)
        self._publisher.hold_windows(since_ms)

    async def refuse(self, topic: str, payload: bytes, refusal: Refused) -> None:
        await self._publisher.wait_for_room()
        self._dead_letter(self._new_message(topic, payload, None), refusal)

    async def durable(self) -> None:
        await self._publisher.durable()

    async def pace(self) -> None:
        await self._publisher.pace()

    def connected(self, detail: str) -> None:
        self.link = (Reason.RUNNING, detail)
        self._alarm(detail, active=False)
        self._gaps.connect()
        if self._forget_at is None:
            self._forget_at = time.monotonic() + FORGET_SECONDS

    def disconnected(self, cause: str) -> None:
        if self.link != (Reason.DISCONNECTED, cause):
            note_error(self._totals.activity, cause)
        self.link = (Reason.DISCONNECTED, cause)
        self._alarm(cause, active=True)
        self._gaps.interrupt(GapReason.DISCONNECTED, cause)
        self._forget_at = None

    def device_connected(self, device: str) -> None:
        self.health.devices_down.pop(device, None)
        self._device_alarm(device, f"{device} responds", active=False)

    def device_disconnected(self, device: str, cause: str) -> None:
        self.health.devices_down[device] = cause
        note_error(self._totals.activity, f"{device}: {cause}")
        self._device_alarm(device, cause, active=True)

    def resumed(self) -> None:
        self._gaps.resume()

    def session_lost(self, cause: str) -> None:
        if self._gaps.lose_session(cause):
            note_error(self._totals.activity, cause)

    def caught_up(self, until: float) -> None:
        self._gaps.caught_up(until)

    def batching(self, batch_ms: int) -> None:
        progress = self._totals.progress
        progress.batch_ms = max(progress.batch_ms, batch_ms)

    def limited(self, part: str, limit: str | None) -> None:
        if limit is None:
            self._limits.pop(part, None)
        else:
            self._limits[part] = limit
        self._totals.activity.limits = dict(islice(self._limits.items(), _MAX_LIMITS_SHOWN))

    def recall(self, key: str) -> Json:
        return self._memory.recall(key)

    def remember(self, key: str, value: Json) -> None:
        self._memory.remember(key, value)

    def failing(self, part: str, cause: str | None) -> None:
        self.health.failing(part, cause)

    def lost(self, count: int, cause: str) -> None:
        self._totals.count_loss(count, Loss.NOT_RECEIVED, cause)

    def _use(self, spec: SourceSpec) -> None:
        if spec.tenant != self.tenant:
            self._described = {}
        self.tenant = spec.tenant
        self.health.stale_seconds = spec.health_thresholds.stale_signal_secs
        self._topics = self._memory.topics(spec)
        self._encoder = SignalEncoder(self.source, spec, self._topics.topic, self._report_no_zone)

    def _report_no_zone(self) -> None:
        self.limited("times", "they have no zone, and are taken as this machine's local time")

    def _offer_numbers(self, numbers: list[GoodValue], server_time: datetime | None) -> bool:
        """Queue all of them, or return False if `offer` may have to refuse or replace one."""
        if not self._publisher.can_queue_at_once:
            return False
        now = time.monotonic()
        for number in numbers:
            signal = number.signal
            if signal.identity not in self._declared:
                self.declare([signal])
            self.health.heard(signal, None, now)
        recv_ms = self._totals.clock.now_ms()
        updates = self._encoder.updates(numbers, server_time, recv_ms)
        if max([len(payload) for _, payload in updates]) > MAX_MESSAGE_BYTES:
            return False
        self._publisher.add_messages(self.tenant, recv_ms, updates)
        self._totals.received += len(updates)
        self._gaps.heard_at = now
        return True

    def _new_message(self, topic: str, payload: bytes, tenant: str | None) -> Message:
        self._totals.received += 1
        return Message(topic, tenant or self.tenant, self._totals.clock.now_ms(), payload)

    def _dead_letter(self, message: Message, refusal: Refused) -> None:
        message.origin = origin = self._totals.subject
        self._publisher.add(dead_letter_record(DeadLetter(origin, "", refusal, message)))
        self._totals.refused += 1
        self._totals.activity.attribute(Count.DEAD_LETTERS, refusal.cause)
        note_error(self._totals.activity, f"{refusal.cause}: {refusal} (on {message.topic})")

    def _publish_gap(self, gap: ReadingGap) -> None:
        log.warning("%s: %s", self._totals.subject, gap.summary)
        # Not `offer`, which keeps only a topic's newest message when the spool is full.
        self._publisher.add_message(self._encoder.gap(gap, self._totals.clock.now_ms()))

    def _device_alarm(self, device: str, text: str, *, active: bool) -> None:
        if active != bool(self.recall(key := f"alarm/{device}")):
            self.remember(key, active)
            now_ms = self._totals.clock.now_ms()
            self._publisher.offer(self._encoder.alarm(text, now_ms, active, device), 1)

    def _alarm(self, text: str, *, active: bool) -> None:
        if active != self._totals.is_alarmed:
            self._totals.is_alarmed = active
            self._publisher.offer(self._encoder.alarm(text, self._totals.clock.now_ms(), active), 1)


def _is_finite_number(reading: GoodValue) -> bool:
    value = reading.value
    return math.isfinite(value) if type(value) is float else type(value) in _NUMBER_TYPES


def _check(topic: str, payload: bytes) -> None:
    if problem := topic_problem(topic):
        raise Refused(problem, Cause.INVALID_RECORD)
    check(payload)
