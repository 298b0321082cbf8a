"""Compares what was stored with what was acknowledged. It uses nothing of Headrace."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pyarrow.parquet

SIGNALS, FANNED_IN, WINDOW_MS = 50, 10, 2000
_SHOWN = 5


@dataclass
class Found:
    """Each reading's value is its number."""

    in_files: Counter = field(default_factory=Counter)
    fanned_in: Counter = field(default_factory=Counter)
    rollups: list = field(default_factory=list)
    """Of signal, start, end, count, sum, min and max."""
    in_database: Counter = field(default_factory=Counter)
    sums_in_database: list = field(default_factory=list)
    """Of signal, start and sum."""
    dead_letters: list = field(default_factory=list)
    """Of refuser, reason and number."""
    newest: dict = field(default_factory=lambda: defaultdict(lambda: -1))
    """The highest number that each Route has brought to the files, by signal or input."""
    _files: set = field(default_factory=set)

    def read_new_files(self, folder):
        for path in set(folder.glob("part-*.parquet")) - self._files:
            self._files.add(path)
            for payload in pyarrow.parquet.read_table(path, columns=["payload"])["payload"]:
                self._take(json.loads(payload.as_py())["body"])

    def _take(self, body):
        if "agg" in body:
            window, signal = body["window"], int(body["signal"]["id"])
            figures = [body["agg"][name] for name in ("count", "sum", "min", "max")]
            self.rollups.append((signal, window["startMs"], window["endMs"], *figures))
            self._note(("windows", signal), figures[-1])
        elif "inputs" in body:
            for name, part in body["inputs"].items():
                numbers = [number_in(each) for each in part["payloads"]]
                self.fanned_in.update(numbers)
                self._note(("fan-in", name), max(numbers))
        else:
            self.in_files[number := number_in(body)] += 1
            self._note(("raw", number % SIGNALS), number)

    def _note(self, where, number):
        self.newest[where] = max(self.newest[where], number)


def number_in(body):
    return int(body["samples"][0]["value"])


def faults(found, acknowledged, time_of):
    """Every difference, in words. `time_of` gives a reading's receive time."""
    everything, refused = range(acknowledged), defaultdict(Counter)
    for by, reason, number in found.dead_letters:
        refused[by, reason][number] += 1
    late = refused.pop(("Route/windows", "Late"), Counter())
    crowded = refused.pop(("Route/pairs", "LimitExceeded"), Counter())
    paired = [each for each in everything if each % SIGNALS < FANNED_IN]
    return [
        *(f"{by} made {len(each)} dead letters: {why}" for (by, why), each in refused.items()),
        *_once_each("the files", found.in_files, everything),
        *_once_each("the database", found.in_database, everything),
        *_once_each("the fan-in", found.fanned_in + crowded, paired),
        *_once_each("the late readings", late, [each for each in late if each in everything]),
        *_windows(found.rollups, [each for each in everything if each not in late], time_of),
        *_once_each(
            "the database's rollups",
            Counter(found.sums_in_database),
            [(signal, start, total) for signal, start, _, _, total, *_ in found.rollups],
        ),
    ]


def _once_each(where, stored, wanted):
    wanted = set(wanted)
    kinds = {
        "lost from": wanted - stored.keys(),
        "invented in": stored.keys() - wanted,
        "twice in": {each for each, times in stored.items() if times > 1},
    }
    return [
        f"{len(found)} {kind} {where}, such as {sorted(found)[:_SHOWN]}"
        for kind, found in kinds.items()
        if found
    ]


def _windows(rollups, on_time, time_of):
    """An edit may cut a slot in parts. Each part must be exact, and have a start of its own."""
    slots, parts = defaultdict(list), defaultdict(list)
    for number in on_time:
        slots[number % SIGNALS, time_of(number) // WINDOW_MS].append(number)
    for signal, start, end, *figures in sorted(rollups):
        parts[signal, end // WINDOW_MS - 1].append((start, figures))
    wrong = []
    for slot in sorted(slots.keys() | parts.keys()):
        starts = [start for start, _ in parts[slot]]
        spans = zip(starts, [*starts[1:], float("inf")], strict=False)
        groups = [[n for n in slots[slot] if start <= time_of(n) < end] for start, end in spans]
        wanted = [[len(g), sum(g), min(g, default=None), max(g, default=None)] for g in groups]
        if wanted != [each for _, each in parts[slot]] or sum(map(len, groups)) != len(slots[slot]):
            wrong.append((slot, parts[slot], len(slots[slot])))
    return [f"{len(wrong)} windows are not exact, such as {wrong[:2]}"] if wrong else []
