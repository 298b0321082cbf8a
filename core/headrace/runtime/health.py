"""Answers Kubernetes' probes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from headrace.runtime.worker import Worker


@asynccontextmanager
async def answering_probes(worker: Worker, port: int) -> AsyncIterator[None]:
    """`/readyz` needs the bus. Any other path needs only an event loop that still turns.

    Neither depends on a PLC or a database: restarting the pod would not mend those.
    """

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            request = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
            is_unready = request.startswith(b"GET /readyz") and worker.plans.trouble
            status = b"503 Service Unavailable" if is_unready else b"200 OK"
            writer.write(b"HTTP/1.0 %b\r\nContent-Length: 0\r\n\r\n" % status)

    with closing(await asyncio.start_server(answer, port=port)):
        yield
