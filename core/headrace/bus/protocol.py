"""What the rest of Headrace knows of the bus. One contract suite tests both implementations."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

Headers: TypeAlias = Sequence[tuple[str, bytes]]


class BusError(Exception):
    """The bus could not do this now. What was being written may or may not have arrived."""


class Fenced(BusError):
    """Another worker has claimed the shard. Nothing of this commit was written."""


class Mismatch(BusError):
    """A stream exists with other settings than the installation's."""


class Gap(BusError):
    """Retention removed records before they were read. The reader goes on from `resumed`."""

    def __init__(self, partition: int, wanted: int, resumed: int) -> None:
        super().__init__(
            f"partition {partition} no longer holds offset {wanted}; reading resumes at {resumed}"
        )
        self.partition, self.resumed = partition, resumed
        self.missed = max(0, resumed - wanted)


class Record(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int:
        """Log time: when the bus appended the record, in Unix milliseconds."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...


class Outgoing(NamedTuple):
    stream: str
    key: bytes
    value: bytes | None
    """None deletes the key from a compacted stream."""
    headers: Headers = ()
    partition: int | None = None
    """Chosen by the key where it is not given."""


class Stream(NamedTuple):
    name: str
    partitions: int
    compacted: bool = False


@dataclass(frozen=True)
class Layout:
    """Partition counts, which are fixed when an installation is made."""

    bus: int = 1
    aggregator: int = 1
    destination: int = 1


class Progress(NamedTuple):
    """A copy of a shard's positions for lag tools. Headrace never reads it back."""

    group: str
    stream: str
    positions: Mapping[int, int]


class Reader(Protocol):
    """Sees committed records only, in order within each partition."""

    positions: dict[int, int]
    """The next offset of each partition. Offsets can have holes."""

    async def read(
        self, wait: float, partitions: Collection[int] | None = None
    ) -> Mapping[int, Sequence[Record]]:
        """A bounded batch, or nothing after `wait` seconds. Raises `Gap`."""

    def lag(self, partition: int) -> int:
        """How many offsets lay ahead when the bus last answered."""

    async def aclose(self) -> None: ...


class Claim(Protocol):
    async def commit(self, records: Sequence[Outgoing], progress: Progress | None = None) -> None:
        """All or nothing. After any error the claim is spent: close it and claim again."""

    async def aclose(self) -> None: ...


class Membership(Protocol):
    async def shards(self) -> frozenset[int]:
        """The shards that are this member's. It takes a moment, so it can be called in a loop."""

    async def aclose(self) -> None: ...


class Bus(Protocol):
    name: str
    """Tells this installation from others that share its servers."""
    layout: Layout

    async def ensure(self, streams: Sequence[Stream]) -> None:
        """Create what is missing. Raises `Mismatch`."""

    async def partitions(self, stream: str) -> int:
        """Raises `BusError` if the stream does not exist."""

    async def beginnings(self, stream: str) -> list[int]: ...

    async def ends(self, stream: str) -> list[int]:
        """The offsets past everything appended so far, committed or not."""

    async def publish(self, records: Sequence[Outgoing]) -> None:
        """Durable on return. After an error, each partition holds some prefix of its records."""

    async def reader(self, stream: str, positions: Mapping[int, int]) -> Reader: ...

    async def claim(self, shard: str) -> Claim:
        """Fences the previous owner, and undoes its unfinished commit."""

    async def join(self, group: str, stream: str) -> Membership:
        """The group's members share out the stream's partitions."""

    async def aclose(self) -> None: ...
