"""What passes between a script stage and the process that runs the script."""

from collections.abc import Sequence
from typing import Protocol

import msgspec

from headrace.messages.refusal import Cause


class Program(msgspec.Struct, array_like=True):
    engine: str
    source: str
    as_filter: bool
    constants: dict[str, str]
    """The bindings that are the same for every message."""


class Call(msgspec.Struct, array_like=True, gc=False):
    topic: str
    recv_ms: int
    payload: bytes


class Outcome(msgspec.Struct, array_like=True, gc=False):
    keep: bool = False
    body: bytes | None = None
    """A transform's result, as JSON."""
    failure: Cause | None = None
    detail: str = ""


class ScriptRunner(Protocol):
    def run(self, program: Program, calls: Sequence[Call]) -> list[Outcome]:
        """One outcome for each call, whatever the script does."""
