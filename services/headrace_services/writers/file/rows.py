"""What a message becomes in a file."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec
import pyarrow as pa

from headrace.connectors.writer import Delivery
from headrace.messages.envelope import device_of, from_ms, parse_time
from headrace.messages.message import MAX_TIME_MS
from headrace.messages.refusal import Refused
from headrace.messages.values import Json, as_text, member

Row: TypeAlias = tuple[Any, ...]


def _required(name: str, kind: Any) -> Any:
    return pa.field(name, kind, nullable=False)


SAMPLES = pa.schema(
    [
        *[
            (name, pa.string())
            for name in ("tags", "signalId", "signalName", "adapter", "instance")
        ],
        ("valueDouble", pa.float64()),
        ("valueLong", pa.int64()),
        ("valueBool", pa.bool_()),
        ("valueString", pa.string()),
        _required("valueType", pa.string()),
        *[(name, pa.string()) for name in ("quality", "qualityRaw", "sourceTs", "serverTs")],
        _required("tsMs", pa.int64()),
        _required("offset", pa.int64()),
        _required("tenant", pa.string()),
        _required("topic", pa.string()),
        ("device", pa.string()),
        _required("time", pa.timestamp("us", tz="UTC")),
        ("agg", pa.string()),
        ("window", pa.string()),
    ]
)
RAW = pa.schema(
    [
        _required("offset", pa.int64()),
        _required("partitionKey", pa.string()),
        _required("tsMs", pa.int64()),
        _required("payload", pa.string()),
        _required("tenant", pa.string()),
        _required("topic", pa.string()),
    ]
)


def rows_of(delivery: Delivery) -> tuple[Any, list[Row]]:
    """A row for each sample, or the whole message where rows would leave something out."""
    offset, message = delivery
    envelope = message.envelope()
    samples = member(envelope, "body", "samples")
    if type(samples) is list and samples and all(type(each) is dict for each in samples):
        return SAMPLES, list(_sample_rows(delivery, envelope))
    try:
        payload = message.payload.decode()
    except UnicodeDecodeError as error:
        raise Refused(f"the message is not UTF-8: {error}") from None
    return RAW, [(offset, message.topic, message.recv_ms, payload, message.tenant, message.topic)]


def _sample_rows(delivery: Delivery, envelope: Json) -> Iterator[Row]:
    offset, message = delivery
    body = envelope["body"]
    signal = (
        _text(envelope.get("tags")),
        _text(member(body, "signal", "id")),
        _text(member(body, "signal", "name")),
        _text(member(body, "device", "adapter")),
        _text(member(body, "device", "instance")),
    )
    device = _text(device_of(envelope.get("identity")))
    start = member(body, "window", "startMs")
    is_rollup = type(start) is int and 0 <= start <= MAX_TIME_MS
    fallback = from_ms(start if is_rollup else message.recv_ms)
    for sample in body["samples"]:
        source, server = sample.get("sourceTs"), sample.get("serverTs")
        yield (
            *signal,
            *_typed(sample.get("value")),
            _text(sample.get("quality")),
            _text(sample.get("qualityRaw")),
            _text(source),
            _text(server),
            message.recv_ms,
            offset,
            message.tenant,
            message.topic,
            device,
            parse_time(source) or parse_time(server) or fallback,
            _text(body.get("agg")),
            _text(body.get("window")),
        )


def _text(value: Json) -> str | None:
    return None if value is None else as_text(value)


def _typed(value: Json) -> tuple[float | None, int | None, bool | None, str | None, str]:
    kind = type(value)
    if kind is float:
        return value, None, None, None, "double"
    if kind is int and -(2**63) <= value < 2**63:
        return None, value, None, None, "long"
    if kind is bool:
        return None, None, value, None, "boolean"
    if value is None:
        return None, None, None, None, "null"
    # An integer beyond 64 bits keeps its exact digits here.
    return None, None, None, value if kind is str else msgspec.json.encode(value).decode(), "string"
