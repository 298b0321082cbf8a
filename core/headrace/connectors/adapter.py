"""The contract between an adapter and the runtime that publishes for it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol, TypeAlias

from headrace.messages.values import Json
from headrace.observations.model import NullReason
from headrace.resources.metadata import PointMetadata

Quality: TypeAlias = Literal["GOOD", "BAD", "UNCERTAIN"]


@dataclass(frozen=True, slots=True, eq=False)
class Signal:
    """One data point. Make it once and pass the same object with each sample."""

    id: str
    name: str
    path: str
    """The topic's last level. It is made safe, and distinct from other signals' paths."""
    endpoint: str
    address: Mapping[str, Json] = field(default_factory=dict)
    metadata: PointMetadata | None = None


@dataclass(frozen=True, slots=True)
class Sample:
    """NaN and infinities are published as null with quality BAD."""

    value: Json
    quality: Quality = "GOOD"
    quality_raw: str = "unspecified"
    source_time: datetime | None = None
    server_time: datetime | None = None
    reason: NullReason | None = None
    """Why the quality is BAD, where it is not a fault."""


class Feed(Protocol):
    """Where an adapter puts its readings and says how its link is."""

    def declare(self, signals: Iterable[Signal]) -> None:
        """Name the signals before publishing, so that topics do not depend on which comes first."""

    async def publish(self, signal: Signal, samples: Sequence[Sample]) -> None:
        """Accept one message. It waits while too many are on their way to the bus."""

    def connected(self, detail: str) -> None:
        """Data can flow now."""

    def disconnected(self, cause: str) -> None:
        """The link is down and the adapter itself goes on trying. Raising from `run` is simpler."""

    def failing(self, part: str, cause: str | None) -> None:
        """One signal or group gives no good readings, or with no cause, does so again."""

    def lost(self, count: int, cause: str) -> None:
        """Readings were dropped before they could be published."""


class Adapter(Protocol):
    """Built from its settings, anew for every connection attempt."""

    async def run(self, feed: Feed) -> None:
        """Connect and publish until cancelled. After an exception the runtime tries again."""
