"""Finds the values in a message, for the stages that judge or rewrite them one by one."""

from datetime import timedelta
from typing import Any, NamedTuple

from headrace.messages.decoding import SPREAD
from headrace.messages.envelope import EPOCH, parse_time
from headrace.messages.message import Message
from headrace.messages.paths import parse_steps, walk
from headrace.messages.refusal import Cause, Refused
from headrace.messages.values import Json, as_text, member, numeric

_MILLISECOND = timedelta(milliseconds=1)


def source_time(sample: Json, received_ms: int) -> int:
    """Devices say "unknown" with the years 1601 and 9999, so those count as absent."""
    for name in ("sourceTs", "serverTs"):
        if (moment := parse_time(member(sample, name))) and 1970 <= moment.year < 9999:
            return (moment - EPOCH) // _MILLISECOND
    return received_ms


def number_of(value: Json) -> float:
    """Integers stay as they are, since a 64-bit counter does not fit a double."""
    number = int(value) if type(value) in (int, bool) else numeric(value)
    if number is None or number != number or abs(number) > 1e308:
        raise Refused(f"{as_text(value)[:80]!r} is not a finite number", Cause.STAGE_FAILED)
    return number


class Reading(NamedTuple):
    """A place in a decoded envelope."""

    holder: Any
    step: str | int
    sample: Json
    """What has the value's quality and timestamps: its sample, or else the body."""

    @property
    def value(self) -> Json:
        return self.holder[self.step]

    @property
    def is_usable(self) -> bool:
        return self.value is not None and member(self.sample, "quality") != "BAD"

    def replace(self, value: Json) -> None:
        self.holder[self.step] = value


class Readings:
    """One message's values, in a copy of its body that the stage may change."""

    def __init__(self, message: Message, path: str | None) -> None:
        self._message, self.envelope = message, message.envelope()
        body = self.envelope["body"]
        samples = member(body, "samples")
        steps = parse_steps(path or ("samples[].value" if type(samples) is list else "body"))
        steps = steps[1:] if steps[0] == "body" else steps
        self._in_samples = (
            type(samples) is list and len(steps) > 2 and steps[:2] == ("samples", SPREAD)
        )
        if self._in_samples:
            self.all = [found for each in samples for found in _within(each, steps[2:])]
        else:
            self.all = _within(body, steps) if steps else [Reading(self.envelope, "body", body)]
        if not self.all and samples != []:
            detail = f"the message has no value at {path or 'body.samples[].value'}"
            raise Refused(detail, Cause.STAGE_FAILED)

    def message(self, kept: list[Reading]) -> Message:
        """The changed message, without the samples of which no reading is kept."""
        body = self.envelope["body"]
        if self._in_samples and len(kept) < len(self.all):
            body["samples"] = list({id(each.sample): each.sample for each in kept}.values())
        return self._message.with_body(body)


def _within(sample: Json, steps: tuple[str, ...]) -> list[Reading]:
    holders, last = walk(sample, steps[:-1]), steps[-1]
    if last == SPREAD:
        lists = [each for each in holders if type(each) is list]
        return [Reading(each, index, sample) for each in lists for index in range(len(each))]
    return [Reading(each, last, sample) for each in holders if type(each) is dict and last in each]


def one_series(readings: Readings) -> list[Reading]:
    """For stages that compare each value with the one before."""
    if len({id(each.sample) for each in readings.all}) < len(readings.all):
        detail = "the path matches several values side by side, and this stage follows one"
        raise Refused(detail, Cause.STAGE_FAILED)
    return readings.all
