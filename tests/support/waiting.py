"""Tests wait on conditions, never for a length of time."""

import asyncio
import atexit
import functools
import inspect
import itertools
import socket
import time
from contextlib import suppress

PORTS = range(18_000, 30_000)
"""Below Linux's ephemeral ports, which any socket may take before a server has bound its own."""
_BLOCK_PORTS = 500


async def until(probe, what="", timeout=90):
    """The first truthy result of `probe`, which may be async."""
    deadline = time.monotonic() + timeout
    while True:
        result = probe()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        assert time.monotonic() < deadline, f"gave up waiting for {what or probe}: {result!r}"
        await asyncio.sleep(0.05)


def free_port():
    """A port that no other test process is given, even while nothing listens on it."""
    for port in itertools.islice(_own_ports(), _BLOCK_PORTS):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("all of this process's ports are in use")


@functools.cache
def _own_ports():
    """Claim a block of ports with an abstract socket, which lasts as long as the process."""
    claim = socket.socket(socket.AF_UNIX)
    atexit.register(claim.close)
    for first in PORTS[::_BLOCK_PORTS]:
        with suppress(OSError):
            claim.bind(f"\0headrace-test-ports-{first}")
            return itertools.cycle(range(first, first + _BLOCK_PORTS))
    raise RuntimeError("other test processes have claimed all ports")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
