"""The running totals of one window, and the rollup that they become."""

import math
from collections.abc import Callable

import msgspec

from headrace.messages.envelope import ROLLUP
from headrace.messages.message import Message
from headrace.messages.paths import Key, Path
from headrace.messages.values import Json, member, numeric
from headrace.resources.stages import Aggregate


class Fold(msgspec.Struct, array_like=True, gc=False):
    """Stored as an array: new fields go last, with a default."""

    start: int
    end: int
    count: int = 0
    numbers: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    # As JSON, because state is MessagePack, which has no integers beyond 64 bits.
    first: bytes = b"null"
    last: bytes = b"null"


class Opener(msgspec.Struct, array_like=True, gc=False):
    """A window's first message. It is stored once, apart from the totals that keep changing."""

    topic: str
    payload: bytes

    @classmethod
    def of(cls, message: Message) -> "Opener":
        # Decoded now, so that a fault in a part nobody has read costs a message, not a window.
        message.envelope()
        return cls(message.topic, message.payload)


def _finite(number: float, fold: Fold) -> float | None:
    return number if fold.numbers and math.isfinite(number) else None


_REDUCERS: dict[str, Callable[[Fold], Json]] = {
    "count": lambda fold: fold.count,
    "first": lambda fold: msgspec.json.decode(fold.first),
    "last": lambda fold: msgspec.json.decode(fold.last),
    "sum": lambda fold: _finite(fold.total, fold),
    "avg": lambda fold: _finite(fold.total / (fold.numbers or 1), fold),
    "min": lambda fold: _finite(fold.low, fold),
    "max": lambda fold: _finite(fold.high, fold),
}


class Folder:
    def __init__(self, settings: Aggregate) -> None:
        self._reducers = settings.fn
        self._keeps_ends = "first" in settings.fn or "last" in settings.fn
        self._path = Path(settings.value) if settings.value else None
        self._only_sample_numbers = not self._path and not self._keeps_ends
        self.reads = (self._path or Path("body.samples[].value")).reads

    def add(self, fold: Fold, message: Message) -> None:
        try:
            (sample,) = message.view["body"]["samples"]
            number = sample["value"]
        except (KeyError, TypeError, ValueError):
            number = None
        if type(number) is not float or not self._only_sample_numbers:
            self._add_values(fold, self._values(message))
            return
        # The usual case, with no further call: one sample that holds a decimal number.
        fold.count += 1
        fold.numbers += 1
        fold.total += number
        if number < fold.low:
            fold.low = number
        if number > fold.high:
            fold.high = number

    def _values(self, message: Message) -> list[Json]:
        if self._path:
            return self._path.matches(message)
        samples = member(message.view, "body", "samples")
        if type(samples) is list:
            return [each["value"] for each in samples if type(each) is dict and "value" in each]
        return [message.envelope()["body"]]

    def _add_values(self, fold: Fold, values: list[Json]) -> None:
        for value in values:
            if type(value) is list:
                self._add_values(fold, value)
                continue
            if self._keeps_ends:
                fold.last = msgspec.json.encode(value)
                if not fold.count:
                    fold.first = fold.last
            fold.count += 1
            if (number := numeric(value)) is not None:
                fold.numbers += 1
                fold.total += number
                # With the old bound first, a NaN is skipped.
                fold.low, fold.high = min(fold.low, number), max(fold.high, number)

    def rollup(self, key: Key, fold: Fold, opener: Opener, log_ms: int, order: int) -> Message:
        message = Message(opener.topic, key[0], fold.end, opener.payload, "", log_ms, order)
        envelope = message.envelope()
        reduced = {name: _REDUCERS[name](fold) for name in self._reducers}
        header, signal = envelope.get("header"), member(envelope, "body", "signal")
        envelope["header"] = (header if type(header) is dict else {}) | {"name": ROLLUP}
        envelope["body"] = {
            "signal": {"id": "/".join(filter(None, key[1:]))} if signal is None else signal,
            "samples": [{"value": reduced[self._reducers[0]], "quality": "GOOD"}],
            "agg": reduced,
            "window": {"startMs": fold.start, "endMs": fold.end, "count": fold.count},
        }
        message.payload, message.view, message.derived = (
            msgspec.json.encode(envelope),
            envelope,
            True,
        )
        return message
