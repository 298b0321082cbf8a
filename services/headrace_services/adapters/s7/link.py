"""The connection to a PLC. It translates python-snap7's errors into those of `polled.errors`."""

import asyncio
import logging
import time
from collections.abc import Sequence

from snap7 import Area, AsyncClient
from snap7.error import S7Error, S7ProtocolError, S7TimeoutError
from snap7.s7protocol import S7Protocol
from snap7.type import Parameter

from headrace.connectors.network import describe_os_error, host_and_port
from headrace.connectors.polled.errors import ExceptionResponse, Unanswered, Unreachable
from headrace.resources.sources.s7 import S7
from headrace_services.adapters.s7.requests import Item, largest_item

RECONNECT_SECONDS = 1.0

_CONNECTION_TYPES = {"pg": 1, "op": 2, "basic": 3}
_AREAS = {"I": Area.PE, "Q": Area.PA, "M": Area.MK}
_LARGEST_PDU = 960
_NOT_PERMITTED = 0x8104
_PUT_GET_IS_OFF = (
    "the PLC refuses every read: in the CPU's Protection & Security, "
    'set "Permit access with PUT/GET communication"'
)
_REFUSALS = {
    0x03: "the PLC denies access to {table}: check its protection, and that PUT/GET is permitted",
    0x05: "the address is beyond the end of {table}{or_optimised}",
    0x0A: "the PLC has no {table}{or_optimised}",
}
_OR_OPTIMISED = ', or the block is optimised: clear "Optimized block access" in its attributes'
_REFERENCE = slice(4, 6)
_FIRST_RETURN_CODE = 14
_READS_OF_A_LONG_VALUE = 4

# The cause of each failure goes to the feed instead.
logging.getLogger("snap7").setLevel(logging.CRITICAL)


def endpoint_of(settings: S7) -> str:
    return (
        f"s7://{host_and_port(settings.host or '', settings.port)}/{settings.rack}/{settings.slot}"
    )


class Link:
    """Sends one request at a time, and reconnects when needed."""

    def __init__(self, settings: S7) -> None:
        self.endpoint = endpoint_of(settings)
        self._settings = settings
        self._timeout = settings.timeout_ms / 1000
        self._client = AsyncClient()
        self._client.set_connection_type(_CONNECTION_TYPES[settings.connection_type])
        self._request_lock = asyncio.Lock()
        self._connect_fault = ""
        self._retry_at = 0.0

    @property
    def pdu_size(self) -> int:
        return self._client.get_pdu_length()

    async def connect(self) -> None:
        if self._client.get_connected():
            return
        if time.monotonic() < self._retry_at:
            raise Unreachable(self._connect_fault)
        settings = self._settings
        self._client.set_param(Parameter.PDURequest, _LARGEST_PDU)
        try:
            async with asyncio.timeout(self._timeout):
                await self._client.connect(
                    settings.host or "", settings.rack, settings.slot, settings.port
                )
        except (S7Error, TimeoutError) as error:
            await self.aclose()
            self._connect_fault = f"cannot connect to {self.endpoint}: {_connect_cause(error)}"
            self._retry_at = time.monotonic() + RECONNECT_SECONDS
            raise Unreachable(self._connect_fault) from error

    async def fetch(self, items: Sequence[Item]) -> list[bytes]:
        async with self._request_lock:
            await self.connect()
            if len(items) == 1 and items[0].size > largest_item(self.pdu_size):
                return [await self._fetch_long(items[0])]
            return await self._fetch(items)

    async def aclose(self) -> None:
        await self._client.disconnect()

    async def _fetch_long(self, item: Item) -> bytes:
        """Read in pieces until two reads agree, as the program may write between the pieces."""
        step = largest_item(self.pdu_size)
        end = item.address + item.size
        pieces = [
            Item(item.table, at, min(step, end - at)) for at in range(item.address, end, step)
        ]
        previous = None
        for _ in range(_READS_OF_A_LONG_VALUE):
            data = b"".join([(await self._fetch([piece]))[0] for piece in pieces])
            if data == previous:
                return data
            previous = data
        cause = f"it needs several requests of {self.pdu_size} bytes, and changes between them"
        raise ExceptionResponse(cause, smaller_may_work=True)

    async def _fetch(self, items: Sequence[Item]) -> list[bytes]:
        # AsyncClient.read_multi_vars would send a request for each item.
        request = self._client.protocol.build_multi_read_request(list(map(_spec, items)))
        return values_in(await self._exchange(request), items)

    async def _exchange(self, request: bytes) -> bytes:
        connection = self._client.connection
        assert connection
        # The library's own timeout starts a task for each part of a response.
        connection.timeout = None  # type: ignore[assignment]
        try:
            async with asyncio.timeout(self._timeout):
                await connection.send_data(request)
                response = await connection.receive_data()
        except (TimeoutError, S7TimeoutError):
            cause = f"{self.endpoint} gave no answer within {self._settings.timeout_ms} ms"
        except S7Error as error:
            cause = f"the connection to {self.endpoint} failed: {error}"
        else:
            if response[_REFERENCE] == request[_REFERENCE]:
                return response
            cause = f"{self.endpoint} sent something other than the response"
        # A late response cannot arrive on a new connection.
        await self.aclose()
        raise Unanswered(cause)


def values_in(response: bytes, items: Sequence[Item]) -> list[bytes]:
    protocol = S7Protocol()
    try:
        results = protocol.extract_multi_read_data(protocol.parse_response(response), len(items))
    except S7ProtocolError as error:
        if error.error_code == _NOT_PERMITTED:
            raise Unreachable(_PUT_GET_IS_OFF) from error
        cause = _refusal(response, items[0].table, error)
        raise ExceptionResponse(cause, smaller_may_work=True) from error
    for item, data in zip(items, results, strict=True):
        if len(data) != item.size:
            cause = f"the PLC sent {len(data)} bytes instead of {item.size}"
            raise ExceptionResponse(cause, smaller_may_work=True)
    return list(map(bytes, results))


def _spec(item: Item) -> tuple[int, int, int, int]:
    if area := _AREAS.get(item.table):
        return area, 0, item.address, item.size
    return Area.DB, int(item.table.removeprefix("DB")), item.address, item.size


def _refusal(response: bytes, table: str, error: S7ProtocolError) -> str:
    """Name the cause for the first item. A refused request is split until it has only one."""
    if len(response) > _FIRST_RETURN_CODE and (text := _REFUSALS.get(response[_FIRST_RETURN_CODE])):
        return text.format(table=table, or_optimised="" if table in _AREAS else _OR_OPTIMISED)
    return f"the PLC's response holds no value: {error}"


def _connect_cause(error: Exception) -> str:
    if isinstance(error, TimeoutError | S7TimeoutError):
        return "no answer in time"
    cause = error.__context__
    if isinstance(cause, OSError) and not isinstance(cause, ConnectionResetError):
        return describe_os_error(cause)
    return f"check rack and slot, and that the CPU has a free connection ({error})"
