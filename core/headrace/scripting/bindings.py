"""The variables that a script sees."""

import re
from collections.abc import Callable, Collection, Mapping

from headrace.messages.decoding import decode
from headrace.messages.envelope import with_device
from headrace.messages.message import Message
from headrace.messages.values import Json, member
from headrace.scripting.contract import Call


def _samples(envelope: Json) -> list[Json]:
    samples = member(envelope, "body", "samples")
    return samples if type(samples) is list else []


def _of_first_sample(envelope: Json, name: str, absent: Json) -> Json:
    first = next(iter(_samples(envelope)), None)
    return first.get(name, absent) if type(first) is dict else absent


_FROM_ENVELOPE: dict[str, Callable[[Json], Json]] = {
    "header": lambda envelope: envelope.get("header"),
    "body": lambda envelope: envelope["body"],
    "tags": lambda envelope: envelope.get("tags"),
    "identity": lambda envelope: with_device(envelope.get("identity")),
    "samples": _samples,
    "value": lambda envelope: _of_first_sample(envelope, "value", None),
    "quality": lambda envelope: _of_first_sample(envelope, "quality", ""),
}


_NAMES = frozenset(
    {*_FROM_ENVELOPE, "topic", "recvMs", "inputs", "trigger"}
    | {"thingName", "componentName", "componentFullName", "routeId"}
)


def named_in(source: str) -> Collection[str]:
    """Converting a part costs more than running most scripts, so only those named are passed."""
    words = set(re.findall(r"\w+", source))
    if "math" in words:
        # It seeds Lua's random numbers.
        words.add("recvMs")
    reaches_any_name = words & {"_ENV", "_G", "eval", "is_def_var"}
    return _NAMES if reaches_any_name else _NAMES & words


def bind(call: Call, names: Collection[str], constants: Mapping[str, str]) -> dict[str, Json]:
    known: dict[str, Json] = {**constants, "topic": call.topic, "recvMs": call.recv_ms}
    if call.signals:
        known |= decode(call.signals)
    bindings, envelope = {}, None
    for name in names:
        if name in known:
            bindings[name] = known[name]
        elif name in _FROM_ENVELOPE:
            envelope = envelope or Message(call.topic, "", call.recv_ms, call.payload).envelope()
            bindings[name] = _FROM_ENVELOPE[name](envelope)
    return bindings
