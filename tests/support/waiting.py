"""Tests wait on conditions, never for a length of time."""

import asyncio
import inspect
import socket
import time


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
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
