"""Turns an adapter's signals and samples into envelopes."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec

from headrace.api.source import GoodValue, Sample, Signal
from headrace.connectors.fleet import AnnouncedSignal, DeviceSignal
from headrace.messages import envelope
from headrace.messages.message import Message
from headrace.messages.signal_update import EncodedSample, new_body
from headrace.messages.topics import as_level
from headrace.messages.values import Json, is_finite
from headrace.resources.source import SourceSpec
from headrace.runtime.source.naming import OWN, Naming, announced_naming, namings
from headrace.status.report import ReadingGap

_encode = msgspec.json.Encoder().encode


class _SignalTemplate(NamedTuple):
    """The parts that all messages of one signal share, encoded once."""

    signal: Signal
    topic: str
    before_samples: bytes


class SignalEncoder:
    """Encodes one Source's signal updates and events."""

    def __init__(
        self,
        name: str,
        spec: SourceSpec,
        topic_of: Callable[[str], str] | None = None,
        on_no_zone: Callable[[], None] = lambda: None,
    ) -> None:
        """Look up topics by a signal's identity with `topic_of`, or else use the signal's path."""
        self._topic_of = topic_of
        self._on_no_zone = on_no_zone
        self._spec = spec
        self._namings = namings(name, spec)
        self._templates: dict[str, _SignalTemplate] = {}
        # The last twelve digits of each UUID are a counter, because generating a random UUID takes
        # longer than encoding the rest of the message.
        self._uuid_prefix = str(uuid.uuid4())[:-12].encode()
        self._serials = itertools.count()

    def retire(self, signal: Signal) -> None:
        """Drop the signal's cached encoding."""
        self._templates.pop(signal.identity, None)

    def retire_all(self) -> None:
        self._templates.clear()

    def message(self, signal: Signal, samples: Sequence[Sample], recv_ms: int) -> Message:
        header = _header_parts(self._uuid_prefix, recv_ms)
        topic, payload = self._update(signal, list(map(self._encoded_sample, samples)), header)
        return Message(topic, self._spec.tenant, recv_ms, payload)

    def updates(
        self, values: Iterable[GoodValue], server_time: datetime | None, recv_ms: int
    ) -> list[tuple[str, bytes]]:
        """Return the topic and the payload that `message` would give each finite value."""
        header = _header_parts(self._uuid_prefix, recv_ms)
        sample = EncodedSample(None, "GOOD", "unspecified")
        sample.server_ts = server_time and self._in_utc(server_time)
        samples = [sample]
        updates = []
        for signal, value, source_time in values:
            sample.value = value
            sample.source_ts = source_time and self._in_utc(source_time)
            updates.append(self._update(signal, samples, header))
        return updates

    def alarm(self, text: str, recv_ms: int, active: bool, device: str = OWN) -> Message:
        """Encode the event that raises or clears the connection alarm."""
        naming = self._namings[device]
        members = {"alarm": True, "active": active}
        return self._event(naming, "critical", naming.alarm_type, text, recv_ms, members)

    def gap(self, gap: ReadingGap, recv_ms: int) -> Message:
        """Encode the event that records a closed gap."""
        members = {"start": gap.start, "end": gap.end, "reason": gap.reason}
        return self._event(self._namings[OWN], "warning", "gap", gap.detail, recv_ms, members)

    def _update(
        self, signal: Signal, samples: list[EncodedSample], header: Sequence[bytes]
    ) -> tuple[str, bytes]:
        template = self._templates.get(signal.identity)
        if template is None or template.signal is not signal:
            template = self._templates[signal.identity] = self._new_template(signal)
        serial = b"%012x" % next(self._serials)
        parts = serial.join(header), template.before_samples, _encode(samples), b"}}"
        return template.topic, b"".join(parts)

    def _encoded_sample(self, sample: Sample) -> EncodedSample:
        source = sample.source_time
        server = sample.server_time
        received = sample.received_time
        encoded = EncodedSample(
            sample.value,
            sample.quality,
            sample.quality_raw,
            sample.reason,
            source and self._in_utc(source),
            server and self._in_utc(server),
            self._in_utc(received) if received and received != server else None,
        )
        if not is_finite(sample.value):
            # msgspec writes each non-finite number as null, so an array keeps its other elements.
            encoded.quality = "BAD"
            encoded.quality_raw = "not finite"
        return encoded

    def _in_utc(self, moment: datetime) -> datetime:
        """Convert to UTC, which msgspec formats as `envelope.iso_time` does, but much faster."""
        if moment.tzinfo is UTC:
            return moment
        if moment.utcoffset() is None:
            self._on_no_zone()
        return moment.astimezone(UTC)

    def _event(
        self, naming: Naming, severity: str, kind: str, text: str, recv_ms: int, members: Json
    ) -> Message:
        header = envelope.header("evt", recv_ms, str(uuid.uuid4()))
        body = {
            "severity": severity,
            "type": kind,
            "message": text,
            "timestamp": header["timestamp"],
            "context": {"adapter": self._spec.connector, "instance": naming.instance},
            **members,
        }
        payload = _encode({"header": header, **naming.envelope_members, "body": body})
        return Message(
            f"{naming.prefix}/evt/{severity}/{kind}", self._spec.tenant, recv_ms, payload
        )

    def _topic(self, signal: Signal) -> str:
        if self._topic_of:
            return self._topic_of(signal.identity)
        return f"{self._namings[OWN].prefix}/data/{as_level(signal.path)}"

    def _new_template(self, signal: Signal) -> _SignalTemplate:
        if isinstance(signal, AnnouncedSignal):
            naming = announced_naming(self._spec, signal)
        else:
            naming = self._namings[signal.device if isinstance(signal, DeviceSignal) else OWN]
        device = {
            "adapter": self._spec.connector,
            "instance": naming.instance,
            "endpoint": signal.endpoint,
        }
        named = {"id": signal.id, "name": signal.name, "address": dict(signal.address)}
        body = new_body(named, [], device)
        members = _encode({**naming.envelope_members, "body": body}).removeprefix(b"{")
        return _SignalTemplate(signal, self._topic(signal), members.removesuffix(b"[]}}"))


@lru_cache(maxsize=1)
def _header_parts(uuid_prefix: bytes, recv_ms: int) -> list[bytes]:
    """Cut the start of a message at each place where its id's serial number goes."""
    return (_header_template(recv_ms) % {b"id": uuid_prefix + b"|"}).split(b"|")


@lru_cache(maxsize=1)
def _header_template(recv_ms: int) -> bytes:
    """Encode the header once for all Sources that receive in the same millisecond."""
    return b'{"header":%b,' % _encode(envelope.header(envelope.SIGNAL_UPDATE, recv_ms, "%(id)b"))
