"""Sends a process's reports, and works out rates on the way."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from headrace.reports.report import Report
from headrace.reports.store import ReportStore, StoreError

log = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.5
_RATE_INTERVALS = 10


class _Meter:
    def __init__(self, report: Report) -> None:
        self.report = report
        self._history: dict[str, deque[tuple[float, dict[str, int]]]] = {}

    def measure(self) -> None:
        now, activities = time.monotonic(), self.report.activity
        self._history = {
            subject: self._history.get(subject) or deque(maxlen=_RATE_INTERVALS + 1)
            for subject in activities
        }
        for subject, activity in activities.items():
            history = self._history[subject]
            then, before = history[0] if history else (now - 1, activity.counts)
            activity.rates = {
                what: round((count - before.get(what, 0)) / (now - then), 2)
                for what, count in activity.counts.items()
                if count > before.get(what, 0)
            }
            history.append((now, dict(activity.counts)))


class Reporter:
    def __init__(self, store: ReportStore) -> None:
        self._store = store
        self._meters: dict[str, _Meter] = {}
        self._withdrawn: set[str] = set()
        self._failing = False

    @contextmanager
    def reporting(self, report: Report) -> Iterator[Report]:
        """The report is sent as it stands at each interval, so its owner just changes it."""
        self._meters[report.key] = _Meter(report)
        try:
            yield report
        finally:
            del self._meters[report.key]
            self._withdrawn.add(report.key)

    async def run(self) -> None:
        while True:
            await self.send()
            await asyncio.sleep(INTERVAL_SECONDS)

    async def send(self) -> None:
        for meter in self._meters.values():
            meter.measure()
        encoded = {key: msgspec.json.encode(each.report) for key, each in self._meters.items()}
        withdrawn, self._withdrawn = self._withdrawn, set()
        try:
            await self._store.put(encoded, withdrawn)
            self._failing = False
        except StoreError as error:
            if not self._failing:
                log.warning("status is not being reported, and data flows on: %s", error)
            self._failing = True
