"""The process in which scripts run. It ends when its parent's pipe closes."""

import ctypes
import mmap
import signal
import sys
from collections.abc import Collection
from functools import lru_cache
from multiprocessing.connection import Connection

import msgspec

from headrace.messages.limits import MAX_SCRIPT_CPU_SECONDS
from headrace.messages.refusal import Cause, Refused
from headrace.resources.base import Mistake
from headrace.scripting.bindings import bind, named_in
from headrace.scripting.contract import Call, Outcome, Program
from headrace.scripting.engines import Compiled, compile_script

_decode_request = msgspec.msgpack.Decoder(tuple[Program, list[Call]]).decode


@lru_cache(maxsize=4096)
def _compiled(engine: str, source: str, as_filter: bool) -> tuple[Compiled, Collection[str]]:
    return compile_script(engine, source, as_filter), named_in(source)


def _evaluate(program: Program, call: Call) -> Outcome:
    try:
        script, names = _compiled(program.engine, program.source, program.as_filter)
        # Nothing handles this timer's signal, so it ends the process even inside a library call.
        # It counts CPU time, so a busy or frozen machine fails no script.
        signal.setitimer(signal.ITIMER_PROF, MAX_SCRIPT_CPU_SECONDS)
        return script(bind(call, names, program.constants))
    except Refused as refusal:
        return Outcome(failure=refusal.cause, detail=str(refusal))
    except Mistake as mistake:
        return Outcome(failure=Cause.SCRIPT_FAILED, detail=f"{mistake}: {mistake.remedy}")


def serve(connection: "Connection[bytes, bytes]", progress: ctypes.c_int64) -> None:
    while True:
        program, calls = _decode_request(connection.recv_bytes())
        outcomes = []
        for index, call in enumerate(calls):
            progress.value = index
            outcomes.append(_evaluate(program, call))
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.send_bytes(msgspec.msgpack.encode(outcomes))


if __name__ == "__main__":
    socket_fd, progress_fd = map(int, sys.argv[1:])
    try:
        serve(Connection(socket_fd), ctypes.c_int64.from_buffer(mmap.mmap(progress_fd, 0)))
    except (EOFError, ConnectionError):
        sys.exit()
