"""The connection to a device, with pymodbus's failures translated into three of our own."""

import asyncio
import logging
import time
from collections.abc import Sequence

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPDU

from headrace.connectors.network import describe_os_error, host_and_port
from headrace.resources.modbus import BIT_TABLES, Modbus
from headrace_services.adapters.modbus.coalescing import Read

RECONNECT_SECONDS = 1.0

_EXCEPTIONS = {
    1: "illegal function",
    2: "illegal data address",
    3: "illegal data value",
    4: "device failure",
    5: "still working on an earlier request",
    6: "device busy",
    8: "memory parity error",
    10: "the gateway has no path to the unit",
    11: "the unit did not answer the gateway",
}
# Devices differ in which of these they give for an unmapped address or too long a read.
_CAUSED_BY_RANGE = frozenset({2, 3, 4})

# It logs each failed poll with a dump of frames. The feed is told the cause instead.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Unreachable(Exception):
    """There is no connection."""


class Unanswered(Exception):
    """The request was sent and no usable answer came."""


class Refused(Exception):
    """The device answered, but not with the values."""

    def __init__(self, cause: str, *, smaller_may_work: bool) -> None:
        super().__init__(cause)
        self.smaller_may_work = smaller_may_work


class Link:
    """Carries one request at a time, and connects again when it has to."""

    def __init__(self, settings: Modbus) -> None:
        self.endpoint = f"tcp://{host_and_port(settings.host, settings.port)}"
        self._settings = settings
        self._client: AsyncModbusTcpClient | None = None
        self._turn = asyncio.Lock()
        self._last_failure = ""
        self._retry_at = 0.0

    async def connect(self) -> AsyncModbusTcpClient:
        if self._client and self._client.connected:
            return self._client
        if time.monotonic() < self._retry_at:
            raise Unreachable(self._last_failure)
        timeout = self._settings.timeout_ms / 1000
        self._client = client = AsyncModbusTcpClient(
            self._settings.host,
            port=self._settings.port,
            timeout=timeout,
            retries=0,
            reconnect_delay=0,
        )
        try:
            async with asyncio.timeout(timeout):
                # client.connect() does the same, but only logs why it failed.
                await client.ctx.call_create()
        except OSError as error:
            self._last_failure = f"cannot connect to {self.endpoint}: {describe_os_error(error)}"
            self._retry_at = time.monotonic() + RECONNECT_SECONDS
            raise Unreachable(self._last_failure) from error
        return client

    async def fetch(self, unit: int, read: Read) -> Sequence[int]:
        async with self._turn:
            client = await self.connect()
            request = {
                "coil": client.read_coils,
                "discrete": client.read_discrete_inputs,
                "holding": client.read_holding_registers,
                "input": client.read_input_registers,
            }[read.table]
            try:
                response = await request(read.address, count=read.count, device_id=unit)
            except (ModbusException, OSError) as error:
                cause = (
                    f"unit {unit} at {self.endpoint} gave no answer "
                    f"within {self._settings.timeout_ms} ms"
                    if client.connected
                    else f"{self.endpoint} closed the connection"
                )
                # On a new connection, a late answer cannot be taken for the next one.
                self.close()
                raise Unanswered(cause) from error
        return _cells_in(response, read)

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None


def _cells_in(response: ModbusPDU, read: Read) -> Sequence[int]:
    if response.isError():
        code = response.exception_code
        raise Refused(
            f"Modbus exception {code}: {_EXCEPTIONS.get(code, 'not a standard code')}",
            smaller_may_work=code in _CAUSED_BY_RANGE,
        )
    # Bits come padded to whole bytes.
    cells = response.bits[: read.count] if read.table in BIT_TABLES else response.registers
    if len(cells) != read.count:
        raise Refused(
            f"the device sent {len(cells)} values instead of {read.count}", smaller_may_work=True
        )
    return cells
