"""How JSON values compare, count as numbers and become keys."""

import math
import re
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any

_DECIMAL = re.compile(
    r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.ASCII | re.IGNORECASE
)
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def numeric(value: Json) -> float | None:
    """Numbers, and strings that are wholly a decimal number. Booleans are not numbers."""
    kind = type(value)
    if kind is float or kind is int or (kind is str and _DECIMAL.fullmatch(value)):
        try:
            return float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    return None


def as_text(value: Json) -> str:
    """Strings unchanged, null as empty, anything else as compact JSON with sorted members."""
    if type(value) is str:
        return value
    return "" if value is None else _encode_sorted(value).decode()


def trimmed(encoded: bytes) -> bytes:
    """msgspec leaves up to half as much room again behind what it encodes. Keep a copy instead."""
    return memoryview(encoded).tobytes()


def strictly_equal(left: Json, right: Json) -> bool:
    """Deep and typed: Python's own `==` takes 1, 1.0 and true for the same."""
    if type(left) is not type(right):
        return False
    if type(left) is list:
        return len(left) == len(right) and all(map(strictly_equal, left, right))
    if type(left) is dict:
        return left.keys() == right.keys() and all(
            strictly_equal(value, right[name]) for name, value in left.items()
        )
    return bool(left == right)


def member(value: Json, *names: str) -> Json:
    """The nested member, or null where it is missing or its parent is no object."""
    for name in names:
        value = value.get(name) if type(value) is dict else None
    return value


def depth(value: Json) -> int:
    levels, containers = 0, [value]
    while containers := [each for each in containers if type(each) in (dict, list)]:
        levels += 1
        containers = [
            child
            for each in containers
            for child in (each.values() if type(each) is dict else each)
        ]
    return levels
