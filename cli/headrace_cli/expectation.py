"""Compares what Routes gave with what a file expects."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import msgspec

from headrace.messages.decoding import is_envelope
from headrace.messages.values import Json, strictly_equal


def differences(actual: Sequence[Json], expected: Sequence[Json]) -> Iterator[str]:
    for number, (got, wanted) in enumerate(zip_longest(actual, expected), 1):
        if got is None or wanted is None or not _same(_cut_to(got, wanted), wanted):
            yield f"output {number}:\n  expected {_shown(wanted)}\n  got      {_shown(got)}"


def _cut_to(line: Json, wanted: Json) -> Json:
    """An expectation may leave out members of the line and of the envelope, but not of the body."""
    cut = {name: line.get(name) for name in wanted}
    if is_envelope(cut.get("message")) and is_envelope(wanted["message"]):
        cut["message"] = {name: line["message"].get(name) for name in wanted["message"]}
    return cut


def _same(left: Json, right: Json) -> bool:
    kinds = {type(left), type(right)}
    if float in kinds and kinds <= {int, float}:
        return math.isclose(left, right, rel_tol=1e-9)
    if kinds == {list}:
        return len(left) == len(right) and all(map(_same, left, right))
    if kinds == {dict}:
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    return strictly_equal(left, right)


def _shown(line: Json) -> str:
    return "nothing" if line is None else msgspec.json.encode(line).decode()
