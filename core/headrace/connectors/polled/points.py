"""Publishes the result of each poll of a signal."""

import math
from datetime import UTC, datetime
from typing import Self

from headrace.api.observations import NullReason as NullReason
from headrace.api.source import Feed, GoodValue, Sample, Signal
from headrace.connectors.batching import Batcher
from headrace.connectors.polling import ChangeFilter
from headrace.messages.values import Json
from headrace.resources.base import duration_ms
from headrace.resources.sources.polling import Deadband, PublishMode
from headrace.resources.sources.publishing import Publish


def change_filter(
    deadband: Deadband | None, publish: Publish, mode: PublishMode, poll_interval_ms: int
) -> ChangeFilter:
    if mode == "always":
        refresh_ms = 0.0
    elif publish.refresh_every:
        # Subtract half a poll interval, or jitter would delay every other refresh by a whole poll.
        refresh_ms = duration_ms(publish.refresh_every) - poll_interval_ms / 2
    else:
        refresh_ms = math.inf
    deadband = deadband or Deadband()
    return ChangeFilter(
        absolute=deadband.value if deadband.type == "absolute" else 0,
        percent=deadband.value if deadband.type == "percent" else 0,
        refresh_seconds=refresh_ms / 1000,
    )


class Response:
    """Collects the changed values of one response, and publishes them when its block ends."""

    def __init__(self, batcher: Batcher) -> None:
        self.read_at = datetime.now(UTC)
        self.changes: list[GoodValue] = []
        self._batcher = batcher

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.changes:
            self._batcher.add_values(self.changes, self.read_at)


class PolledPoint:
    """Publishes one signal's changes and faults."""

    def __init__(self, signal: Signal, changes: ChangeFilter, feed: Feed, batcher: Batcher) -> None:
        self.signal = signal
        self._changes = changes
        self._feed = feed
        self._batcher = batcher
        self._fault: str | None = None

    def take(self, value: Json, response: Response) -> None:
        """Take a good value, which is published with the others of its response."""
        if self._fault:
            self._report(None)
        if self._changes.accepts(value):
            response.changes.append(GoodValue(self.signal, value))
        else:
            self._feed.heard(self.signal)

    def fail(self, cause: str, read_at: datetime, reason: NullReason | None = None) -> None:
        self._report(cause)
        # Consumers now hold BAD, so publish the next value even if it is unchanged.
        self._changes.reset()
        sample = Sample(None, "BAD", cause, server_time=read_at, reason=reason)
        self._batcher.add(self.signal, sample)

    def clear_fault(self) -> None:
        """Take its fault out of status, before the signal is retired or renamed."""
        self._report(None)

    def _report(self, fault: str | None) -> None:
        if fault != self._fault:
            self._fault = fault
            self._feed.failing(self.signal.label or self.signal.name, fault)
