"""Runs a Source's adapter: connects it again after a failure, and publishes what it reads."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from headrace.bus.points import point_record
from headrace.bus.records import dead_letter_record
from headrace.connectors.adapter import Adapter, Sample, Signal
from headrace.connectors.loading import SOURCES, build
from headrace.connectors.signals import SignalUpdates
from headrace.engine.results import Count, DeadLetter
from headrace.messages.decoding import check_limits
from headrace.messages.envelope import now_ms
from headrace.messages.refusal import Refused
from headrace.reports.report import Activity, Reason, Report
from headrace.resources.kinds import SOURCE, subject
from headrace.resources.metadata import PointMetadata, as_label
from headrace.resources.source import SourceSpec
from headrace.runtime.checkpoint import note_error
from headrace.runtime.publisher import Publisher
from headrace.runtime.retry import describe, keep_trying
from headrace.runtime.worker import Worker
from headrace.tasks import background, within

log = logging.getLogger(__name__)

_STOP_SECONDS = 15
_SHOWN_FAILING = 5


async def serve(worker: Worker) -> bool:
    about = subject(SOURCE, worker.name)
    publisher = Publisher(worker.bus, about)
    report = Report(about, activity={about: Activity()})
    with worker.reporter.reporting(report):
        async with background(publisher.run()):
            await _follow_plan(worker, publisher, report)
            if not await within(_STOP_SECONDS, publisher.emptied()):
                log.error("%d readings are lost: the bus did not take them in time", len(publisher))
    return not len(publisher)


async def _follow_plan(worker: Worker, publisher: Publisher, report: Report) -> None:
    counts: Counter[str] = Counter()
    while not worker.stopping.is_set():
        accepted = worker.plans.latest.sources.get(worker.name)
        if accepted is None:
            report.set_state(Reason.STARTING, worker.plans.trouble)
            await worker.next_plan()
            continue
        feed = _Feed(worker.name, accepted.spec, publisher, report.activity[report.worker], counts)
        async with background(
            keep_trying(report.worker, feed.run, asyncio.Event(), feed.on_failure)
        ):
            while not worker.stopping.is_set() and (
                (latest := worker.plans.latest.sources.get(worker.name))
                and latest.since == accepted.since
            ):
                report.version, report.lag = accepted.since, len(publisher)
                feed.describe(report, publisher.trouble or worker.plans.trouble)
                await worker.next_plan()


class _Feed:
    def __init__(
        self,
        name: str,
        spec: SourceSpec,
        publisher: Publisher,
        activity: Activity,
        counts: Counter[str],
    ) -> None:
        self._subject, self._spec, self._publisher = subject(SOURCE, name), spec, publisher
        self._activity, self._counts = activity, counts
        self._updates = SignalUpdates(name, spec)
        self._link = (Reason.STARTING, "connecting")
        self._failing: dict[str, str] = {}
        self._recv_ms = 0
        self._described: dict[str, tuple[str, PointMetadata | None]] = {}

    async def run(self) -> None:
        self._failing.clear()
        adapter: Adapter = build(SOURCES, self._spec)
        await adapter.run(self)
        raise ConnectionError("the adapter ended by itself")

    def describe(self, report: Report, bus_trouble: str) -> None:
        report.set_state(*((Reason.BUS_UNAVAILABLE, bus_trouble) if bus_trouble else self._link))
        self._counts[Count.OUT] = self._publisher.published
        self._activity.counts = {str(what): count for what, count in self._counts.items()}
        self._activity.failing = dict(islice(self._failing.items(), _SHOWN_FAILING))

    def on_failure(self, error: Exception) -> None:
        self.disconnected(describe(error))

    def declare(self, signals: Iterable[Signal]) -> None:
        signals = list(signals)
        self._updates.declare(signals)
        for signal in signals:
            if self._described.get(signal.id) != (signal.name, signal.metadata):
                self._described[signal.id] = signal.name, signal.metadata
                metadata = PointMetadata(name=as_label(signal.name)).overlaid(signal.metadata)
                topic = self._updates.topic(signal)
                self._publisher.add(point_record(self._spec.tenant, topic, metadata))

    async def publish(self, signal: Signal, samples: Sequence[Sample]) -> None:
        # First, so that a call which is cancelled has accepted nothing.
        await self._publisher.room()
        if signal.id not in self._described:
            self.declare([signal])
        # A clock that is set back must not make readings late for their windows.
        self._recv_ms = max(self._recv_ms, now_ms())
        message = self._updates.message(signal, samples, self._recv_ms)
        self._counts[Count.IN] += 1
        try:
            check_limits(message.payload)
            self._publisher.add_message(message)
        except Refused as refusal:
            message.origin = self._subject
            self._publisher.add(dead_letter_record(DeadLetter(self._subject, "", refusal, message)))
            self._counts[Count.DEAD_LETTERS] += 1
            note_error(self._activity, f"{refusal.cause}: {refusal} (on {message.topic})")

    def connected(self, detail: str) -> None:
        self._link = (Reason.RUNNING, detail)

    def disconnected(self, cause: str) -> None:
        if self._link != (Reason.DISCONNECTED, cause):
            note_error(self._activity, cause)
        self._link = (Reason.DISCONNECTED, cause)

    def failing(self, part: str, cause: str | None) -> None:
        if cause is None:
            self._failing.pop(part, None)
        else:
            self._failing[part] = cause

    def lost(self, count: int, cause: str) -> None:
        self._counts[Count.LOST] += count
        note_error(self._activity, f"{count} readings were lost: {cause}")
        log.error("%s lost %d readings: %s", self._subject, count, cause)
