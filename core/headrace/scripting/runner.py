"""Keeps a child process for scripts, and replaces it when a script takes it down."""

import ctypes
import mmap
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from multiprocessing import Pipe

import msgspec

from headrace.messages.refusal import Cause, Refused
from headrace.scripting.contract import RESTART_COST_MS, Call, Outcome, Program, over_limit

_decode_outcomes = msgspec.msgpack.Decoder(list[Outcome]).decode
_NOT_STARTED = -1
# Few enough that other shards get their turn, and that little is sent twice after a stop.
_MAX_CALLS = 500
# The exit statuses of native/rhai/src/memory.rs.
_OVERDRAWN, _WORN_OUT = 71, 72
_SCRIPTS_FAULT = {
    -signal.SIGPROF: over_limit("time"),
    _OVERDRAWN: over_limit("memory"),
    **{
        -crash: Refused(f"the script crashed its engine ({crash.name})", Cause.SCRIPT_FAILED)
        for crash in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS)
    },
}


class _Child:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(ctypes.sizeof(ctypes.c_int64))
            self.progress = ctypes.c_int64.from_buffer(mmap.mmap(shared.fileno(), 0))
            descriptors = (theirs.fileno(), shared.fileno())
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "headrace.scripting.child", *map(str, descriptors)],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                # Out of reach of Ctrl-C, which must let the parent finish its batch.
                start_new_session=True,
            )

    def close(self) -> int:
        self.connection.close()
        return self.process.wait()


class ChildRunner:
    """Starts its process at first use. Shards on several threads may share it."""

    def __init__(self) -> None:
        self._child: _Child | None = None
        self._lock = threading.Lock()

    def run(self, program: Program, calls: Sequence[Call]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        while calls and not outcomes:
            with self._lock:
                outcomes = self._run_some(program, calls[:_MAX_CALLS])
        return outcomes

    def close(self) -> None:
        with self._lock:
            if self._child:
                self._child.close()
                self._child = None

    def _run_some(self, program: Program, calls: Sequence[Call]) -> list[Outcome]:
        child = self._child = self._child or _Child()
        child.progress.value = _NOT_STARTED
        try:
            child.connection.send_bytes(msgspec.msgpack.encode((program, calls)))
            return _decode_outcomes(child.connection.recv_bytes())
        except (EOFError, ConnectionError):
            self._child = None
        status, culprit = child.close(), child.progress.value
        if culprit == _NOT_STARTED or status not in (_WORN_OUT, *_SCRIPTS_FAULT):
            # Not the script's doing, so no message is blamed: the worker starts over.
            raise ChildProcessError(f"the script process ended with status {status}")
        # Evaluations share nothing, so those before the culprit can simply run again.
        before = self._run_some(program, calls[:culprit]) if culprit else []
        if status == _WORN_OUT or len(before) < culprit or (before and before[-1].cost_ms):
            return before
        failure = Outcome.refused(_SCRIPTS_FAULT[status])
        failure.cost_ms = RESTART_COST_MS
        return [*before, failure]
