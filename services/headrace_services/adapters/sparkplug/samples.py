"""Converts metrics to samples."""

from datetime import datetime
from functools import lru_cache

from headrace import Sample
from headrace.connectors.sparkplug.schema import QUALITY, Protobuf, Quality
from headrace.messages.envelope import from_ms
from headrace.messages.message import MAX_TIME_MS
from headrace.messages.values import Json
from headrace_services.adapters.sparkplug.values import Unreadable, value_of

HISTORICAL = "historical"

_FAULTS: dict[object, str] = {code: f"{code.name} ({code.value})" for code in Quality}


@lru_cache(maxsize=256)
def time_at(time_ms: int) -> datetime | None:
    return from_ms(time_ms) if 0 < time_ms <= MAX_TIME_MS else None


def property_of(metric: Protobuf, key: bytes) -> object:
    """Return a property's scalar value as it is on the wire, or None."""
    properties = metric.properties
    for name, value in zip(properties.keys, properties.values, strict=False):
        if name == key and (field := value.WhichOneof("value")):
            return getattr(value, field)
    return None


def fault_of(metric: Protobuf) -> str | None:
    """Return the metric's quality, unless it is good."""
    code = property_of(metric, QUALITY)
    return None if code in (None, Quality.GOOD) else _FAULTS.get(code, f"quality {code!r:.40}")


def good_value_of(metric: Protobuf, datatype: int, time_ms: int) -> Json:
    """Return the value of a metric that says nothing else, or None if it needs `sample_of`."""
    if metric.is_null or metric.is_historical or metric.HasField("properties"):
        return None
    try:
        return value_of(metric, datatype) if time_ms <= MAX_TIME_MS else None
    except Unreadable:
        return None


def sample_of(metric: Protobuf, datatype: int, time_ms: int) -> Sample:
    """Convert a metric. `time_ms` is its own timestamp or else its payload's, and 0 for none."""
    time = time_at(time_ms)
    try:
        value = None if metric.is_null else value_of(metric, datatype)
    except Unreadable as error:
        return Sample(None, "BAD", str(error), time)
    if metric.HasField("properties") and (fault := fault_of(metric)):
        return Sample(value, "BAD", fault, time)
    if value is None:
        return Sample(None, "BAD", "null", time, reason="no_value")
    if time_ms > MAX_TIME_MS:
        return Sample(value, "UNCERTAIN", f"its timestamp, {time_ms}, is not in milliseconds")
    return Sample(value, "GOOD", HISTORICAL if metric.is_historical else "unspecified", time)
