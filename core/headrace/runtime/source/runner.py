"""Runs a Source's adapter, passes edits to it or restarts it, and reports its status."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import TypeAlias

from headrace.api.source import Adapter, Editable
from headrace.entry_points import SOURCES
from headrace.messages.topics import as_level
from headrace.resources.plan import Accepted
from headrace.resources.source import SourceSpec
from headrace.runtime.process.gc_tuning import tune_for_batches
from headrace.runtime.process.loading import build
from headrace.runtime.process.retry import describe, keep_trying
from headrace.runtime.process.worker import Worker
from headrace.runtime.source import ingest
from headrace.runtime.source.feed import SourceFeed, SourceTotals
from headrace.runtime.source.gaps import GapReason
from headrace.runtime.source.memory import SourceMemory
from headrace.runtime.source.progress import Progress
from headrace.runtime.source.publisher import Publisher
from headrace.runtime.source.spool import Spool
from headrace.runtime.source.state_file import SourceState, StateFile, lock_directory
from headrace.runtime.source.stored import Snapshots
from headrace.runtime.source.uplink import Uplink
from headrace.status.report import Reason, Report
from headrace.tasks import any_set, background, finishes_within

log = logging.getLogger(__name__)

IsChosen: TypeAlias = Callable[[str, SourceSpec], bool]
"""Says whether this host runs the Source with this name and spec."""

_DRAIN_SECONDS = 15
# How long to wait for the plan before using the saved spec, which may be out of date. A reachable
# bus delivers the plan sooner.
_PLAN_WAIT_SECONDS = 2
# How long to wait for the topics on the bus, when those in the state folder could be used.
_TOPICS_WAIT_SECONDS = 10
_HEALTH_INTERVAL_SECONDS = 0.4
_DEADLINE_CHECK_SECONDS = 0.5


async def serve(worker: Worker, is_chosen: IsChosen = lambda *_: True) -> bool:
    """Run the worker's Source until it is stopped. Return whether every record reached the bus."""
    tune_for_batches()
    folder = folder_of(worker, worker.name)
    async with lock_directory(folder, worker.stopping) as has_lock:
        return await _Runner(worker, folder, is_chosen).run() if has_lock else True


def folder_of(worker: Worker, source: str) -> Path:
    """Choose the Source's folder, keeping apart installations that share a state folder."""
    name = f"{source}@{worker.bus.name}" if worker.installation.bus_address else source
    return worker.installation.state / "sources" / as_level(name)


class _Runner:
    def __init__(self, worker: Worker, folder: Path, is_chosen: IsChosen) -> None:
        self._worker = worker
        self._is_chosen = is_chosen
        uplink = worker.shared(Uplink)
        self._state_file = StateFile(folder / "source.json")
        saved = self._state_file.saved
        self._accepted = saved.accepted
        self._running = saved.accepted
        """The spec that the adapter runs, and that is saved for a start without the bus."""
        self._progress = Progress(folder / "progress.json", worker.name, uplink)
        self._totals = totals = SourceTotals(
            worker.bus.name, worker.name, saved.lost, saved.is_alarmed, self._progress
        )
        self._publisher = Publisher(
            uplink,
            totals.subject,
            Spool(folder / "spool.sqlite"),
            totals.count_loss,
            totals.clock.now_ms,
        )
        self._memory = SourceMemory(
            folder / "ledger.jsonl", worker.name, worker.shared(Snapshots), self._publisher.add
        )
        self._saved_topics = saved.accepted and self._memory.topics(saved.accepted.spec)
        self._topics_deadline = time.monotonic() + _TOPICS_WAIT_SECONDS
        self._adapter: Adapter | None = None
        self._feed: SourceFeed | None = None
        self._has_unsaved_state = asyncio.Event()
        self._report = Report(totals.subject, activity={totals.subject: totals.activity})
        self._summarised_at = 0.0

    async def run(self) -> bool:
        publisher = self._publisher
        await publisher.open()
        with self._worker.reporter.reporting(self._report, self._update_report):
            async with aclosing(publisher), background(publisher.run()):
                async with background(self._memory.run(), self._progress.run(publisher)):
                    await self._follow_plan()
                    if not self._latest_spec():
                        self._running = None
                    self._progress.gaps.close_loss(at_once=True)
                    await finishes_within(_DRAIN_SECONDS, publisher.settled())
                await self._progress.finish(publisher)
            self._totals.activity.counts = self._totals.counts(publisher.published)
        await self._save_state()
        if publisher.spooled:
            log.warning("%d messages stay in the spool until the next start", publisher.spooled)
        return not len(publisher)

    async def _follow_plan(self) -> None:
        worker = self._worker
        plan_deadline = time.monotonic() + _PLAN_WAIT_SECONDS
        while not worker.stopping.is_set():
            accepted = self._latest_spec()
            is_current = worker.plans.latest.version or time.monotonic() > plan_deadline
            if accepted and is_current and self._knows_topics(accepted.spec):
                await self._run_adapter(accepted)
                continue
            if accepted and is_current and self._memory.fault:
                self._report.set_state(Reason.BUS_UNAVAILABLE, self._memory.fault)
            else:
                self._report.set_state(Reason.STARTING, worker.plans.fault)
            if not accepted:
                self._running = None
            await self._save_and_wait(_DEADLINE_CHECK_SECONDS)

    async def _save_and_wait(self, seconds: float | None) -> None:
        """Save the state, and wait for anything that the caller may have to act on."""
        worker = self._worker
        events = worker.plans.next_change, self._memory.changed, self._has_unsaved_state
        self._memory.changed.clear()
        self._has_unsaved_state.clear()
        await self._save_state()
        await any_set(worker.stopping, *events, seconds=seconds)

    def _knows_topics(self, spec: SourceSpec) -> bool:
        """Return whether topics can be assigned. Without the bus, only the saved spec's can."""
        topics = self._memory.topics(spec)
        if topics.is_synchronised or topics.is_in_use:
            return True
        fault = self._memory.fault or self._worker.plans.fault
        is_bus_away = bool(fault) or time.monotonic() > self._topics_deadline
        return is_bus_away and topics == self._saved_topics

    def _latest_spec(self) -> Accepted[SourceSpec] | None:
        plans = self._worker.plans
        if plans.latest.version or not plans.fault:
            latest = plans.latest.sources.get(self._worker.name)
            if latest and not self._is_chosen(self._worker.name, latest.spec):
                latest = None
            # Keep the old object if the new one is equal, so that `is` detects a change.
            if latest is not self._accepted and latest != self._accepted:
                self._accepted = latest
        return self._accepted

    async def _run_adapter(self, accepted: Accepted[SourceSpec]) -> None:
        """Run the adapter until the worker stops, or until an edit that it cannot apply."""
        worker = self._worker
        self._running = accepted
        self._progress.start(self._memory.progress)
        feed = SourceFeed(accepted.spec, self._publisher, self._totals, self._memory)
        feed.serving = partial(ingest.serving, worker)
        self._feed = feed

        async def attempt() -> None:
            feed.restart()
            adapter = self._adapter = build(SOURCES, accepted.spec)
            try:
                await adapter.run(feed)
            finally:
                self._adapter = None
            raise ConnectionError("the adapter stopped unexpectedly")

        def on_failure(error: Exception) -> None:
            feed.disconnected(describe(error))

        async with background(
            keep_trying(self._report.worker, attempt, asyncio.Event(), on_failure)
        ):
            while not worker.stopping.is_set() and (latest := self._latest_spec()):
                if latest is not accepted and self._knows_topics(latest.spec):
                    if not self._edit_adapter(accepted.spec, latest.spec):
                        break
                    accepted = self._running = latest
                    feed.edit(latest.spec)
                self._publisher.max_spool_bytes = accepted.spec.spool.max_bytes
                self._report.version = accepted.since
                self._publisher.follow(worker.plans.latest)
                await self._save_and_wait(None if latest is accepted else _DEADLINE_CHECK_SECONDS)
        self._update_report()
        self._feed = None
        if not worker.stopping.is_set():
            self._progress.gaps.interrupt(GapReason.EDITED, "an edit restarted the adapter")

    def _edit_adapter(self, old: SourceSpec, new: SourceSpec) -> bool:
        """Offer an edit to the running adapter. Return whether it has accepted it."""
        # A plugin is always restarted: a method of its own could be named `edit`.
        is_same_built_in = not (old.plugin or new.plugin) and old.connector == new.connector
        adapter = self._adapter
        return is_same_built_in and isinstance(adapter, Editable) and adapter.edit(new.settings)

    async def _save_state(self) -> None:
        totals = self._totals
        await self._state_file.save(
            SourceState(accepted=self._running, lost=totals.lost, isAlarmed=totals.is_alarmed)
        )

    def _update_report(self) -> None:
        """Bring the report up to date, and do the other work that is due at each interval."""
        if not (feed := self._feed):
            return
        publisher = self._publisher
        totals = self._totals
        activity = totals.activity
        saved = self._state_file.saved
        if (totals.lost, totals.is_alarmed, self._running) != (
            saved.lost,
            saved.is_alarmed,
            saved.accepted,
        ):
            self._has_unsaved_state.set()
        totals.clock.check()
        feed.forget_removed()
        self._report.set_state(*self._state(feed))
        self._report.lag = len(publisher)
        activity.counts = self._totals.counts(publisher.published)
        spool = {
            "messages": publisher.spooled,
            "bytes": publisher.spool_bytes,
            "maxBytes": publisher.max_spool_bytes,
        }
        activity.gaps = self._progress.gaps.shown
        activity.spool = spool if publisher.spooled else {}
        if (now := time.monotonic()) - self._summarised_at >= _HEALTH_INTERVAL_SECONDS:
            self._summarised_at = now
            is_connected = feed.link[0] in (Reason.RUNNING, Reason.APPLYING)
            activity.signals, failing = feed.health.summary(now, is_connected=is_connected)
            disk = {"spool": publisher.disk_fault} if publisher.disk_fault else {}
            activity.failing = disk | failing

    def _state(self, feed: SourceFeed) -> tuple[Reason, str]:
        publisher = self._publisher
        fault = publisher.fault or self._worker.plans.fault or self._memory.fault
        if not publisher.has_room:
            if not (publisher.is_spool_full or publisher.disk_fault):
                return Reason.SPOOL_FULL, "readings come faster than they can be stored"
            cause = publisher.disk_fault or "raise spool.maxSize"
            return Reason.SPOOL_FULL, f"the spool is full ({cause}): {fault or 'the bus is slow'}"
        return (Reason.BUS_UNAVAILABLE, fault) if fault else feed.link
