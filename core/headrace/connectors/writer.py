"""The contract between a writer and the runtime that feeds it a Destination's stream."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from headrace.messages.message import Message


class WriterContext(NamedTuple):
    destination: str
    partition: int
    """A writer is built for each partition of the stream, and no other writes that partition."""


class Delivery(NamedTuple):
    offset: int
    message: Message


class Writer(Protocol):
    """Built from its block of the Destination, and a `WriterContext`.

    After any exception the runtime calls `stop`, waits, builds a new writer, and delivers again
    whatever was not committed. A writer never has to revive a connection.
    """

    async def start(self) -> None: ...

    async def write(self, batch: Sequence[Delivery]) -> None:
        """Durable on return. Raise `Refused`, with nothing written, if a message can never be.

        The runtime then narrows the batch down to that message, which becomes a dead letter.
        """

    async def stop(self) -> None:
        """Also called after a `start` that failed."""


@runtime_checkable
class StagedWriter(Writer, Protocol):
    """Gathers writes out of sight, and shows them only once their offsets are committed.

    So a crash neither loses nor repeats a record, even where writes are not idempotent.
    """

    def is_due(self) -> bool:
        """Whether what has gathered should be sealed now."""

    async def seal(self) -> bytes:
        """Make it durable, still out of sight. The result is a receipt for `reveal`."""

    async def reveal(self, receipt: bytes) -> bool:
        """May be repeated, also by a successor. False if the sealed data is nowhere to be found."""

    async def discard(self) -> None:
        """Remove what this partition's earlier writers gathered and never committed."""
