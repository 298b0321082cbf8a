"""The standard job: a quality filter and a 10 s window over 1,000 signals of 630-byte updates."""

from collections.abc import Iterator

import msgspec

from headrace.connectors.adapter import Sample, Signal
from headrace.connectors.signals import SignalUpdates
from headrace.messages.envelope import from_ms
from headrace.messages.message import Message
from headrace.resources.source import SourceSpec

SIGNALS, MESSAGE_BYTES, START_MS = 1000, 630, 1_800_000_000_000
# Ten readings a second from each signal, so that a window folds a hundred.
STEP_MS = 100
PIPELINE = [
    {"filter": {"quality": "GOOD"}},
    {"aggregate": {"window": "10s", "fn": ["avg", "min", "max", "count"]}},
]
_ENDPOINT = "opc.tcp://plc:4840"
_PLACEHOLDER = 123456.75


def value_of(signal: int, step: int) -> float:
    return 100_000.25 + (7 * signal + step) % 1000


def is_good(signal: int, step: int) -> bool:
    return (signal + step) % 20 != 0


def readings(count: int) -> Iterator[Message]:
    """As the OPC UA adapter publishes them, padded or trimmed to the standard size."""
    source = {"opcua": {"endpoint": _ENDPOINT, "subscriptions": [{"nodes": ["i=1"]}]}}
    updates = SignalUpdates("press", SourceSpec.model_validate(source))
    templates = [_template(updates, signal) for signal in range(SIGNALS)]
    for number in range(count):
        step, signal = divmod(number, SIGNALS)
        template = templates[signal]
        payload = template.payload.replace(b"%a" % _PLACEHOLDER, b"%a" % value_of(signal, step))
        if not is_good(signal, step):
            payload = payload.replace(b'"GOOD"', b'"BAD" ')
        yield Message(template.topic, template.tenant, START_MS + step * STEP_MS, payload)


def expected_totals(count: int) -> tuple[int, float]:
    """How many values the rollups must hold, and their sum."""
    pairs = (divmod(number, SIGNALS) for number in range(count))
    values = [value_of(signal, step) for step, signal in pairs if is_good(signal, step)]
    return len(values), sum(values)


def _template(updates: SignalUpdates, number: int) -> Message:
    name, taken = f"Tag{number:04}", from_ms(START_MS)
    signal = Signal(f"ns=2;s={name}", name, name, _ENDPOINT, {"ns": 2, "nodeId": name})
    sample = Sample(_PLACEHOLDER, "GOOD", "Good", taken, taken)
    message = updates.message(signal, [sample], START_MS)
    envelope = message.envelope()
    envelope["header"]["correlation_id"] = ""
    room = MESSAGE_BYTES - len(msgspec.json.encode(envelope))
    envelope["header"]["correlation_id"] = "c" * room
    message = message.with_value(envelope)
    assert len(message.payload) == MESSAGE_BYTES, len(message.payload)
    return message
