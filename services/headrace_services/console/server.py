"""Serves the console on a socket, as a service of its own or inside `headrace run`."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, nullcontext
from importlib import import_module
from typing import Any

from headrace.bus.protocol import Bus
from headrace.errors import SetupError
from headrace.reports.store import ReportStore
from headrace.resources.problems import Problem
from headrace.runtime.worker import Worker
from headrace_services.console.address import announced, listen, token, url_of

log = logging.getLogger(__name__)

_DEFAULT_ADDRESS = "127.0.0.1:8080"
_PARTING_SECONDS = 2


async def serve(worker: Worker) -> bool:
    installation = worker.installation
    with listen(os.environ.get("HEADRACE_LISTEN") or _DEFAULT_ADDRESS) as listener:
        # Commands find a Kafka installation by its address, and a pod has no state folder.
        is_local = not installation.bus_address
        with announced(installation.state, url_of(listener)) if is_local else nullcontext():
            log.info("the console is at %s", url_of(listener))
            await _answer(listener, worker.bus, worker.reports, tuple, worker.stopping)
    return True


@asynccontextmanager
async def on_demand(
    listener: socket.socket,
    bus: Bus,
    reports: ReportStore,
    problems: Callable[[], Sequence[Problem]],
    wrap: Callable[[Any], Any] = lambda app: app,
) -> AsyncIterator[None]:
    """The web framework takes a second to load, so it waits for the first caller."""
    loop, awake, stopping = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    async def wait_and_answer() -> None:
        await awake.wait()
        loop.remove_reader(listener)
        if not stopping.is_set():
            try:
                await _answer(listener, bus, reports, problems, stopping, wrap)
            except SetupError as error:
                log.error("%s", error)
                listener.close()

    loop.add_reader(listener, awake.set)
    task = asyncio.create_task(wait_and_answer())
    try:
        yield
    finally:
        stopping.set()
        awake.set()
        await task


def load_api() -> Any:
    try:
        import_module("uvicorn")
        return import_module("headrace_services.console.api")
    except ModuleNotFoundError as error:
        raise SetupError(f"the console needs {error.name}: install headrace[console]") from error


async def _answer(
    listener: socket.socket,
    bus: Bus,
    reports: ReportStore,
    problems: Callable[[], Sequence[Problem]],
    stopping: asyncio.Event,
    wrap: Callable[[Any], Any] = lambda app: app,
) -> None:
    api = await asyncio.to_thread(load_api)
    import uvicorn

    async with aclosing(api.Console(bus, reports, problems)) as console:
        config = uvicorn.Config(
            wrap(console.app(token())),
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            timeout_graceful_shutdown=_PARTING_SECONDS,
        )
        server = uvicorn.Server(config)
        # Signals belong to the process, which has more to stop than this.
        server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]
        asked = asyncio.create_task(stopping.wait())
        asked.add_done_callback(lambda _: setattr(server, "should_exit", True))
        try:
            await server.serve([listener])
        finally:
            asked.cancel()
