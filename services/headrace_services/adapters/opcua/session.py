"""One session with a server, whose requests keep within the server's operation limits."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar
from urllib.parse import urlsplit

from asyncua import ua
from asyncua.client.client import Client
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.object_ids import ObjectIds
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors import UaError, UaStatusCodeError

from headrace.connectors.network import describe_os_error
from headrace.resources.opcua import OpcUa
from headrace_services.adapters.opcua.selection import Node
from headrace_services.adapters.opcua.values import describe_status, status_of

Item = TypeVar("Item")
Result = TypeVar("Result")

_DEFAULT_PORT = 4840
_MAX_PER_CALL = 1000
# Small servers allow few sessions, so one that we had to abandon should not stay long.
_SESSION_TIMEOUT_MS = 60_000
_GOODBYE_SECONDS = 1
_LIMIT_NODES = {
    "read": ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
    "browse": ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerBrowse,
    "monitor": ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall,
}
_TOO_MUCH = frozenset(
    {
        StatusCodes.BadTooManyOperations,
        StatusCodes.BadRequestTooLarge,
        StatusCodes.BadResponseTooLarge,
        StatusCodes.BadEncodingLimitsExceeded,
    }
)
_SIGN_IN_REFUSALS = frozenset(
    {
        StatusCodes.BadUserAccessDenied,
        StatusCodes.BadIdentityTokenInvalid,
        StatusCodes.BadIdentityTokenRejected,
    }
)

# Its debug log holds whole requests, passwords included. The feed is told of failures instead.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)


def describe_failure(error: OSError | UaError) -> str:
    if isinstance(error, OSError):
        return describe_os_error(error)
    if not isinstance(error, UaStatusCodeError):
        return str(error)
    if error.code in _SIGN_IN_REFUSALS:
        return f"the server refused the sign-in, check `user`: {describe_status(error.code)}"
    return describe_status(error.code)


class Session:
    """asyncua's own reconnection stays off: it keeps old namespace indexes and forgets nodes."""

    def __init__(self, settings: OpcUa) -> None:
        url = urlsplit(settings.endpoint)
        if url.port is None:
            url = url._replace(netloc=f"{url.netloc.rstrip(':')}:{_DEFAULT_PORT}")
        timeout = settings.timeout_ms / 1000
        self._client = Client(url.geturl(), timeout=timeout, watchdog_intervall=timeout)
        self._client.name = self._client.description = "Headrace"
        self._client.application_uri = self._client.product_uri = "urn:headrace"
        self._client.session_timeout = _SESSION_TIMEOUT_MS
        self._client.connection_lost_callback = self._on_connection_lost
        if user := settings.user:
            self._client.set_user(user.username)
            password = user.password_from.value() if user.password_from else user.password
            self._client.set_password(password or "")
        self.services = self._client.uaclient.session
        self._limits = dict.fromkeys(_LIMIT_NODES, _MAX_PER_CALL)
        self._failures: asyncio.Queue[Exception] = asyncio.Queue()

    async def open(self) -> None:
        await self._client.connect()
        nodes = [Node(0, identifier) for identifier in _LIMIT_NODES.values()]
        for service, data in zip(_LIMIT_NODES, await self.read(nodes), strict=True):
            limit = data.Value.Value if data.Value else None
            if isinstance(limit, int) and limit > 0:
                self._limits[service] = min(limit, self._limits[service])

    async def close(self) -> None:
        protocol = self._client.uaclient.protocol
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await self._client.disconnect()
        finally:
            # Once asyncua has given up on a silent server, it no longer closes the socket.
            if protocol and protocol.transport:
                protocol.transport.abort()

    def fail(self, error: Exception) -> None:
        """For callbacks, whose exceptions asyncua would only log."""
        self._failures.put_nowait(error)

    async def raise_on_failure(self) -> None:
        raise await self._failures.get()

    async def namespaces(self) -> list[str]:
        [data] = await self.read([Node(0, ObjectIds.Server_NamespaceArray)])
        if not data.Value or not isinstance(data.Value.Value, list):
            raise UaError(f"the server lists no namespaces: {describe_status(status_of(data))}")
        return [uri or "" for uri in data.Value.Value]

    async def read(
        self, nodes: Sequence[Node], attribute: AttributeIds = AttributeIds.Value
    ) -> list[ua.DataValue]:
        def call(some: list[Node]) -> Awaitable[list[ua.DataValue]]:
            return self.services.read_attributes([node.node_id for node in some], attribute)

        return await self._in_portions("read", nodes, call)

    async def children(self, nodes: Sequence[Node]) -> list[ua.BrowseResult]:
        """The objects and variables below each node, with all continuations fetched."""
        results = await self._in_portions("browse", nodes, self._browse)
        for index, result in enumerate(results):
            if result.StatusCode.value == StatusCodes.BadNoContinuationPoints:
                [results[index]] = await self._browse([nodes[index]])
        return results

    async def monitor(
        self, subscription_id: int, items: Sequence[ua.MonitoredItemCreateRequest]
    ) -> list[ua.MonitoredItemCreateResult]:
        def call(
            some: list[ua.MonitoredItemCreateRequest],
        ) -> Awaitable[list[ua.MonitoredItemCreateResult]]:
            return self.services.create_monitored_items(
                ua.CreateMonitoredItemsParameters(
                    ua.IntegerId(subscription_id), ua.TimestampsToReturn.Both, some
                )
            )

        return await self._in_portions("monitor", items, call)

    async def unmonitor(self, subscription_id: int, item_ids: Sequence[int]) -> None:
        def call(some: list[int]) -> Awaitable[list[ua.StatusCode]]:
            return self.services.delete_monitored_items(
                ua.DeleteMonitoredItemsParameters(
                    ua.IntegerId(subscription_id), list(map(ua.IntegerId, some))
                )
            )

        await self._in_portions("monitor", item_ids, call)

    async def _browse(self, nodes: list[Node]) -> list[ua.BrowseResult]:
        descriptions = [
            ua.BrowseDescription(
                NodeId=node.node_id,
                ReferenceTypeId=Node(0, ObjectIds.HierarchicalReferences).node_id,
                NodeClassMask=ua.UInt32(ua.NodeClass.Object | ua.NodeClass.Variable),
                ResultMask=ua.UInt32(ua.BrowseResultMask.All),
            )
            for node in nodes
        ]
        results = await self.services.browse(ua.BrowseParameters(NodesToBrowse=descriptions))
        for result in results:
            result.References = result.References or []
            while result.ContinuationPoint:
                [more] = await self.services.browse_next(
                    ua.BrowseNextParameters(False, [result.ContinuationPoint])
                )
                result.References += more.References or []
                result.StatusCode = more.StatusCode
                result.ContinuationPoint = more.ContinuationPoint
        return results

    async def _in_portions(
        self,
        service: str,
        items: Sequence[Item],
        call: Callable[[list[Item]], Awaitable[list[Result]]],
    ) -> list[Result]:
        results: list[Result] = []
        while portion := list(items[len(results) : len(results) + self._limits[service]]):
            try:
                answers = await call(portion)
            except UaStatusCodeError as error:
                if error.code not in _TOO_MUCH or len(portion) == 1:
                    raise
                # Not every server states its limits.
                self._limits[service] = len(portion) // 2
                continue
            if len(answers or ()) != len(portion):
                raise UaError(f"the server answered only part of a {service} request")
            results += answers
        return results

    async def _on_connection_lost(self, error: Exception) -> None:
        self.fail(error)
