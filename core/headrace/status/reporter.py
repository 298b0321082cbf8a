"""Sends a process's reports at each interval, after computing their rates and lag."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from headrace.messages.envelope import now_ms
from headrace.messages.outcomes import Count
from headrace.status.report import Reason, Report, encode_report
from headrace.status.store import LIFETIME_SECONDS, ReportStore, StoreError, decode_report
from headrace.tasks import until_next

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.5
_RATE_INTERVALS = 10
_OFFER_SECONDS = 5
# Between these times only the reports that have changed are written.
_RENEW_INTERVALS = 6
# Each report takes time to make and to read, so a host with many sends them less often.
_REPORTS_PER_INTERVAL = 20
_MAX_INTERVALS = 4
# After this many sends in which nothing has changed, every second one is left out.
_QUIET_SENDS = 2

_History: TypeAlias = deque[tuple[float, dict[str, int]]]

_latest: dict[str, tuple[float, bytes]] = {}
"""Each report's expiry time and content. It is encoded, as exporters read it on other threads."""


class _Meter:
    def __init__(self, report: Report, refresh: Callable[[], None]) -> None:
        self.report = report
        self._refresh = refresh
        self._history: dict[str, _History] = {}
        self._empty_history: _History = deque(maxlen=_RATE_INTERVALS + 1)
        self._started_at = time.monotonic()
        self._caught_up_at = -math.inf
        self._log_ms = 0
        self._logged_at = -math.inf
        self._sent = 0
        self._owner = asyncio.current_task()
        self.error: Exception | None = None
        """Why `refresh` has failed. The report's owner is then interrupted, and raises it."""

    def measure(self) -> None:
        if self.error:
            return
        try:
            self._refresh()
        except Exception as error:
            # Only this report's worker fails, and not the others that share the reporter.
            assert self._owner
            self.error = error
            self.report.set_state(Reason.WORKER_FAILED, "its status cannot be determined")
            self._owner.cancel()
        self._measure_rates()
        self._measure_lag()

    def _measure_rates(self) -> None:
        now = time.monotonic()
        histories = self._history
        self._history = {}
        for subject, activity in self.report.activity.items():
            history = histories.get(subject)
            # Most Routes of a large installation count nothing in any one shard.
            if history is None and not activity.counts:
                continue
            history = self._history[subject] = history or self._empty_history.copy()
            done = activity.done
            then, before = history[0] if history else (now - 1, done)
            activity.rates = {
                what: round((count - before.get(what, 0)) / (now - then), 2)
                for what, count in done.items()
                if count > before.get(what, 0)
            }
            history.append((now, done))
        self._empty_history.append((now, {}))

    def _measure_lag(self) -> None:
        """Estimate the backlog's age.

        The backlog is newer than both the last processed record and the last time that it was
        empty. Both are kept as monotonic times, so that setting the clock does not change the age.
        """
        report = self.report
        now = time.monotonic()
        sent = sum(activity.counts.get(Count.OUT, 0) for activity in report.activity.values())
        # A worker that reads no log has no log time, so use the time when it last sent something.
        if (not report.lag and report.has_started) or (not report.log_ms and sent != self._sent):
            self._caught_up_at = now
        self._sent = sent
        if report.log_ms != self._log_ms:
            self._log_ms = report.log_ms
            self._logged_at = now - max(0, now_ms() - report.log_ms) / 1000
        since = max(self._logged_at, self._caught_up_at)
        age = now - (self._started_at if since == -math.inf else since)
        report.lag_seconds = round(age, 1) if report.lag else 0


class Reporter:
    """Writes the reports of one process to the report store."""

    def __init__(self, store: ReportStore) -> None:
        self._store = store
        self._meters: dict[str, _Meter] = {}
        self._offered: dict[str, tuple[float, bytes]] = {}
        self._withdrawn: set[str] = set()
        self._sending = asyncio.Lock()
        self._failing = False
        self._written: dict[str, bytes] = {}
        self._renew_at = 0.0
        self._unchanged_sends = 0

    @contextmanager
    def reporting(
        self, report: Report, refresh: Callable[[], None] = lambda: None
    ) -> Iterator[Report]:
        """Send the report at each interval during the block.

        Its owner updates it in place. `refresh` is called before each send.
        """
        meter = self._meters[report.key] = _Meter(report, refresh)
        try:
            yield report
        except asyncio.CancelledError:
            if meter.error and (owner := asyncio.current_task()) and not owner.uncancel():
                raise meter.error from None
            raise
        finally:
            del self._meters[report.key]
            self._withdrawn.add(report.key)
            _latest[report.key] = 0, encode_report(report)

    def offer(self, report: Report) -> None:
        """Send a snapshot of the report for a few seconds. It needs no withdrawal."""
        self._offered[report.key] = time.monotonic() + _OFFER_SECONDS, encode_report(report)

    async def run(self) -> None:
        while True:
            # A write that is cancelled may still arrive, and undo the last one's withdrawals.
            await asyncio.shield(self.send())
            intervals = min(1 + len(self._meters) // _REPORTS_PER_INTERVAL, _MAX_INTERVALS)
            if self._unchanged_sends >= _QUIET_SENDS:
                intervals = max(2, intervals)
            await asyncio.sleep(until_next(intervals * INTERVAL_SECONDS))

    async def send(self) -> None:
        async with self._sending:
            await self._send()

    async def _send(self) -> None:
        for meter in self._meters.values():
            meter.measure()
        now = time.monotonic()
        encoded = {
            key: report for key, (expires_at, report) in self._offered.items() if now < expires_at
        }
        encoded |= {key: encode_report(meter.report) for key, meter in self._meters.items()}
        _latest.update({key: (now + LIFETIME_SECONDS, report) for key, report in encoded.items()})
        withdrawn, self._withdrawn = self._withdrawn, set()
        written = self._written
        self._unchanged_sends = self._unchanged_sends + 1 if encoded == written else 0
        self._written = {}
        if now >= self._renew_at:
            self._renew_at = now + (_RENEW_INTERVALS - 0.5) * INTERVAL_SECONDS
            written = {}
        changed = {
            key: report
            for key, report in encoded.items()
            if report != written.get(key) or key in withdrawn
        }
        try:
            if changed or withdrawn:
                await self._store.put(changed, withdrawn)
            self._written = encoded
            self._failing = False
        except StoreError as error:
            if not self._failing:
                log.warning("status is not being reported, but data still flows: %s", error)
            self._failing = True


def sent_by_this_process() -> tuple[list[Report], list[Report]]:
    """Return this process's current reports, and the final reports of shards that have ended.

    Both include reports that could not be written to the store.
    """
    now = time.monotonic()
    latest = _latest.copy().values()
    return (
        [decode_report(report) for expires_at, report in latest if now < expires_at],
        [decode_report(report) for expires_at, report in latest if now >= expires_at],
    )
