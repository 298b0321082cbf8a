"""What passes between a script stage and the process that runs the script."""

from collections.abc import Sequence
from typing import Protocol

import msgspec

from headrace.messages.limits import MAX_DEPTH, MAX_SCRIPT_CPU_SECONDS, MAX_SCRIPT_OPERATIONS
from headrace.messages.refusal import Cause, Refused
from headrace.messages.values import Json

SLOW_SECONDS = 0.025
"""A thousand times an ordinary evaluation, so that ordinary scripts never depend on a clock."""
# Fixed, so that a script which always hits a limit is treated alike on every machine.
_LIMIT_COST_MS = 100
RESTART_COST_MS = 1500

_LIMITS = {
    "operations": f"the script used up its {MAX_SCRIPT_OPERATIONS:,} operations",
    "memory": "the script used up its 16 MiB of memory",
    "time": f"the script ran for more than {MAX_SCRIPT_CPU_SECONDS:g} s of CPU time",
    "calls": "the script's functions call each other too deeply",
    "size": "the script's result is over 1 MiB",
    "depth": f"the script's result is over {MAX_DEPTH} levels deep, or contains itself",
}


def over_limit(name: str) -> Refused:
    return Refused(_LIMITS[name], Cause.LIMIT_EXCEEDED)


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
    signals: bytes = b""
    """For a script with inputs, the bindings `inputs` and `trigger` as one JSON object."""


class Outcome(msgspec.Struct, array_like=True, gc=False):
    keep: bool = False
    body: bytes | None = None
    """A transform's result, as JSON."""
    failure: Cause | None = None
    detail: str = ""
    cost_ms: int = 0
    """What counts against the script's share of time. An ordinary evaluation is free."""

    @classmethod
    def refused(cls, refusal: Refused) -> "Outcome":
        cost_ms = _LIMIT_COST_MS if refusal.cause is Cause.LIMIT_EXCEEDED else 0
        return cls(failure=refusal.cause, detail=str(refusal)[:1000], cost_ms=cost_ms)

    def after(self, seconds: float) -> "Outcome":
        if seconds > SLOW_SECONDS:
            self.cost_ms = max(self.cost_ms, round(seconds * 1000))
        return self


class Compiled(Protocol):
    def run(self, batch: list[dict[str, Json]], progress: memoryview) -> list[Outcome]:
        """Evaluates each set of bindings, up to the first that has a cost.

        Before each it adds one to `progress`. Each runs under a CPU timer that nothing handles.
        That ends the process even inside a library call, yet a busy machine fails no script.
        """


class ScriptRunner(Protocol):
    def run(self, program: Program, calls: Sequence[Call]) -> list[Outcome]:
        """Outcomes for one or more of the first calls. Only the last outcome can have a cost."""
