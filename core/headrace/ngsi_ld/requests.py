"""One HTTP request, with a deadline and a cause that a person can read."""

import asyncio

import httpx

from headrace.connectors.network import describe_os_error

REQUEST_SECONDS = 10.0


async def send(client: httpx.AsyncClient, request: httpx.Request, whom: str) -> httpx.Response:
    """Raises `ConnectionError`. It names only the host, as a query may hold a key."""
    # httpx's own timeouts are for each read, and a reply that trickles never meets them.
    request.extensions["timeout"] = httpx.Timeout(None).as_dict()
    try:
        async with asyncio.timeout(REQUEST_SECONDS):
            return await client.send(request)
    except (httpx.HTTPError, TimeoutError) as error:
        host = request.url.netloc.decode()
        raise ConnectionError(f"cannot reach {whom} at {host}: {_cause(error)}") from None


def _cause(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return describe_os_error(error)
    while inner := error.__cause__ or error.__context__:
        error = inner.exceptions[0] if isinstance(inner, BaseExceptionGroup) else inner
    if isinstance(error, OSError):
        return describe_os_error(error)
    return str(error) or type(error).__name__
