"""The interface between an adapter and the runtime that publishes its readings."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from headrace.api.observations import NullReason
from headrace.messages.message import Message
from headrace.messages.refusal import Refused
from headrace.messages.signal_update import Quality
from headrace.messages.values import Json, is_finite
from headrace.resources.metadata import PointMetadata

App: TypeAlias = Callable[[Any, Any, Any], Awaitable[None]]
"""An ASGI application."""


@dataclass(frozen=True, slots=True, eq=False)
class Signal:
    """One data point of a Source. Create it once, and pass the same object with each sample."""

    id: str
    name: str
    path: str
    """The topic's last level. The runtime sanitises it, and makes it unique within the Source."""
    endpoint: str
    address: Mapping[str, Json] = field(default_factory=dict)
    metadata: PointMetadata | None = None
    label: str | None = None
    """The name that status shows. Defaults to `name`."""
    lasting_id: str | None = None
    """A stable key for its topic, for when `id` changes between connections or is not unique."""
    identity: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", self.lasting_id or self.id)


@dataclass(frozen=True, slots=True)
class Sample:
    """One value with its quality and times.

    NaN and infinities are published as null with quality BAD.
    """

    value: Json
    quality: Quality = "GOOD"
    quality_raw: str = "unspecified"
    source_time: datetime | None = None
    server_time: datetime | None = None
    reason: NullReason | None = None
    """Why the quality is BAD, when the cause is not a fault of the signal itself."""
    received_time: datetime | None = None

    @property
    def fault(self) -> str | None:
        """Why status does not count this sample as good, or None if it does."""
        if self.quality != "GOOD":
            return self.quality if self.quality_raw == "unspecified" else self.quality_raw
        return None if is_finite(self.value) else "not finite"


class GoodValue(NamedTuple):
    """A signal's value of good quality. It costs less than a `Sample`."""

    signal: Signal
    value: Json
    source_time: datetime | None = None

    def as_sample(self, server_time: datetime | None = None) -> Sample:
        return Sample(self.value, source_time=self.source_time, server_time=server_time)


class Listener(NamedTuple):
    """Where a Source takes requests."""

    url: str
    is_loopback: bool
    """Whether only this machine can reach it."""


class Feed(Protocol):
    """Takes an adapter's readings, and its reports on the connection and the signals."""

    installation: str
    source: str
    """The Source's name. With `installation`, it identifies the adapter across restarts."""
    tenant: str

    def declare(self, signals: Iterable[Signal]) -> None:
        """Register signals before publishing, so that topics do not depend on arrival order."""

    def retire(self, signal: Signal) -> None:
        """Remove a signal that no longer exists from status, and delete its metadata.

        Only its topic stays reserved, so that it gets the same one if it is published again.
        """

    async def publish(self, signal: Signal, samples: Sequence[Sample]) -> None:
        """Publish the samples as one signal update. Wait while the spool is full."""

    def offer(self, signal: Signal, samples: Sequence[Sample]) -> None:
        """Publish without waiting, for a remote system that accepts no backpressure.

        Samples that do not fit in a full spool are counted as lost.
        """

    def offer_values(
        self, values: Sequence[GoodValue], server_time: datetime | None = None
    ) -> None:
        """Offer values that arrived together, each as a signal update of its own.

        The result is that of `offer` with one good sample for each, but numbers cost less.
        """

    async def pace(self) -> None:
        """Let other tasks run, and wait while the bus or the spool has a backlog to take.

        Call it between offers from a buffer of your own. It does not wait if the spool is full.
        """

    def heard(self, signal: Signal, fault: str | None = None) -> None:
        """Record a reading that is not published now, so that the signal does not turn stale."""

    async def publish_message(
        self, topic: str, payload: bytes, *, tenant: str | None = None
    ) -> str | None:
        """Publish JSON unchanged, for the Source's tenant or another. Wait as `publish` does.

        An invalid message becomes a dead letter. Return the cause in that case, and otherwise None.
        """

    async def publish_messages(
        self,
        payloads: Sequence[tuple[Signal, bytes]],
        convert: Callable[[bytes], bytes],
        on_refusal: Callable[[int, Refused], None] | None = None,
    ) -> int:
        """Publish payloads that arrived together, each on the topic that is its signal's `id`.

        `convert` gives a payload's JSON, or raises `Refused`. Each signal counts as `heard`. This
        waits as `publish` does, and then takes at least one from the front. Return how many.
        `on_refusal` gets the index and the cause of each that becomes a dead letter.
        """

    async def publish_relayed(
        self,
        producer: str,
        messages: Sequence[tuple[int, Message]],
        points: Mapping[str, PointMetadata],
    ) -> None:
        """Publish another system's numbered messages with their own receive times, all or none.

        They get the Source's tenant. Routes skip a number that is not above the producer's last,
        also after a restart. `points` has new metadata, by topic. This waits as `publish` does,
        and raises `Refused` if a message is invalid.
        """

    def hold_windows(self, since_ms: int | None) -> None:
        """Report that relayed messages from this receive time on may yet come. None ends that.

        Silence closes no later window meanwhile. After a restart all are held until the next call.
        """

    def serving(self, app: App) -> AbstractAsyncContextManager[Listener]:
        """Pass the requests below `/ingest/<source>` to an ASGI application, within the block."""

    async def refuse(self, topic: str, payload: bytes, refusal: Refused) -> None:
        """Write a dead letter for a received payload that cannot be turned into a message."""

    async def durable(self) -> None:
        """Wait until everything accepted before this call is on the bus or in the spool."""

    def connected(self, detail: str) -> None:
        """Report that data can flow. Status shows `detail`."""

    def disconnected(self, cause: str) -> None:
        """Report that the connection is down while the adapter retries by itself.

        It is simpler to raise from `run`, and let the runtime retry.
        """

    def resumed(self) -> None:
        """Report that the remote system kept every reading since the connection was last up.

        Call it before `connected`. Without it, the time without a connection is recorded as a gap.
        """

    def session_lost(self, cause: str) -> None:
        """Report that the remote system should have kept the readings, and has not."""

    def caught_up(self, until: float) -> None:
        """Report that all readings from before this `time.monotonic()` have been passed on.

        A gap starts there. If an adapter never calls this, it starts at the last good reading.
        """

    def batching(self, batch_ms: int) -> None:
        """Report that readings are held for this long, so a crash's gap must start earlier."""

    def limited(self, part: str, limit: str | None) -> None:
        """Report that the remote system granted less than was asked for. None clears it."""

    def recall(self, key: str) -> Json:
        """Return what `remember` has stored under the key, or None."""

    def remember(self, key: str, value: Json) -> None:
        """Store a small value that rarely changes. It outlasts edits, restarts and the pod."""

    def failing(self, part: str, cause: str | None) -> None:
        """Report that a signal or group gives no good readings. A cause of None clears it."""

    def lost(self, count: int, cause: str) -> None:
        """Count readings that were dropped before they could be published."""


class Adapter(Protocol):
    """Reads one remote system. The runtime builds a new instance for each connection attempt."""

    async def run(self, feed: Feed) -> None:
        """Connect and publish until cancelled. After an exception, the runtime retries."""


@runtime_checkable
class Editable(Protocol):
    """A built-in adapter that can apply an edit without a new connection."""

    def edit(self, settings: Any) -> bool:
        """Start to apply the settings, and call `connected` when done. False asks for a restart."""
