"""One connection to a broker.

It uses paho directly, because aiomqtt does not tell a refused publication from an accepted one.
"""

import asyncio
import secrets
from typing import Any, TypeVar
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from headrace.connectors.network import describe_os_error, host_and_port
from headrace.connectors.tls import client_context
from headrace.resources.brokers import MqttTarget
from headrace.resources.credentials import Tls, given

T = TypeVar("T")

_ANSWER_SECONDS = 20
_KEEP_ALIVE_SECONDS = 30
_MAX_IN_FLIGHT = 100
_LARGEST_PACKET = 2**28 - 1


class Link:
    def __init__(self, settings: MqttTarget, partition: int) -> None:
        self._settings, self._loop = settings, asyncio.get_running_loop()
        url = urlsplit(settings.endpoint)
        self._host = url.hostname or ""
        self._port = url.port or (8883 if url.scheme == "mqtts" else 1883)
        self.endpoint = host_and_port(self._host, self._port)
        self.window, self.max_packet = _MAX_IN_FLIGHT, _LARGEST_PACKET
        """How many publications may be unanswered, and the size of the largest."""
        self._accepted: asyncio.Future[Any] = self._loop.create_future()
        self._ended: asyncio.Future[str] = self._loop.create_future()
        self._unanswered: dict[int, asyncio.Future[ReasonCode]] = {}
        # A broker drops a client when another connects under the same id.
        name = settings.client_id or f"headrace-{secrets.token_hex(6)}"
        is_v5 = settings.protocol == "5"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            f"{name}-{partition}" if partition else name,
            protocol=MQTTProtocolVersion.MQTTv5 if is_v5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
        )
        client.max_inflight_messages_set(_MAX_IN_FLIGHT)
        if url.scheme == "mqtts":
            client.tls_set_context(client_context(settings.tls or Tls()))
        if user := settings.user:
            client.username_pw_set(user.username, given(user.password, user.password_from))
        # paho calls these on a thread of its own.
        soon = self._loop.call_soon_threadsafe
        client.on_connect = lambda *call: soon(self._on_connect, call[3], call[4])  # type: ignore[assignment]
        client.on_publish = lambda *call: soon(self._on_publish, call[2], call[3])  # type: ignore[assignment]
        client.on_disconnect = lambda *call: soon(self._on_disconnect, call[3])  # type: ignore[assignment]

    async def open(self) -> None:
        try:
            await asyncio.to_thread(
                self._client.connect, self._host, self._port, _KEEP_ALIVE_SECONDS
            )
        except OSError as error:
            cause = describe_os_error(error)
            raise ConnectionError(f"cannot connect to {self.endpoint}: {cause}") from error
        self._client.loop_start()
        limits = await self.answer(self._accepted)
        self.window = min(self.window, getattr(limits, "ReceiveMaximum", self.window))
        self.max_packet = getattr(limits, "MaximumPacketSize", self.max_packet)

    def publish(self, topic: str, payload: bytes) -> asyncio.Future[ReasonCode]:
        self.require_open()
        sent = self._client.publish(topic, payload, self._settings.qos, self._settings.retain)
        answer = self._unanswered[sent.mid] = self._loop.create_future()
        return answer

    async def answer(self, awaited: asyncio.Future[T]) -> T:
        if not awaited.done():
            either: list[asyncio.Future[Any]] = [awaited, self._ended]
            await asyncio.wait(either, timeout=_ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if awaited.done():
            return awaited.result()
        self.require_open()
        raise ConnectionError(f"{self.endpoint} gave no answer within {_ANSWER_SECONDS} s")

    def require_open(self) -> None:
        if self._ended.done():
            raise ConnectionError(f"{self.endpoint} {self._ended.result()}")

    async def close(self) -> None:
        self._client.disconnect()
        await asyncio.to_thread(self._client.loop_stop)

    def _on_connect(self, code: ReasonCode, limits: Any) -> None:
        if code.is_failure:
            self._end(f"refused the connection: {code}")
        else:
            self._accepted.set_result(limits)

    def _on_publish(self, number: int, code: ReasonCode) -> None:
        if answer := self._unanswered.pop(number, None):
            answer.set_result(code)

    def _on_disconnect(self, code: ReasonCode) -> None:
        self._end(f"closed the connection: {code}")

    def _end(self, how: str) -> None:
        if not self._ended.done():
            self._ended.set_result(how)
