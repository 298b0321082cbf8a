"""Status as a table."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from headrace.engine.results import Count
from headrace.planning.conditions import Status
from headrace.reports.report import Activity
from headrace.resources.kinds import DESTINATION, subject

_COLOURS = {"True": "green", "False": "red", "Unknown": "yellow"}
_TOTALS = (Count.OUT, Count.DEAD_LETTERS)


def status_table(statuses: Sequence[Status], bus: Activity) -> RenderableType:
    """Every cell is `Text`, so that nothing which a user wrote is taken for markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("RESOURCE", overflow="fold")
    table.add_column("READY", overflow="fold")
    for heading in ("IN/s", "OUT/s", "OUT", "DEAD", "LAG"):
        table.add_column(heading, justify="right")
    for status in statuses:
        activity = status.activity
        table.add_row(
            Text(subject(status.kind, status.name)),
            Text(status.ready.reason, _COLOURS[status.ready.status]),
            *[f"{activity.rates.get(what, 0):,.1f}" for what in (Count.IN, Count.OUT)],
            *[f"{activity.counts.get(what, 0):,}" for what in _TOTALS],
            f"{status.lag:,}",
        )
    notes = [
        f"{subject(status.kind, status.name)}: {note}"
        for status in statuses
        for note in _notes(status)
    ]
    notes += [f"Bus: {note}" for note in _bus_notes(bus)]
    facts = [
        f"{subject(status.kind, status.name)}: {fact}"
        for status in statuses
        if status.kind == DESTINATION and (fact := _facts(status))
    ]
    return Group(table, *[Text(f, "dim") for f in facts], *[Text(n, "yellow") for n in notes])


def _facts(status: Status) -> str:
    """What a running writer says of its far end, and the counts that have no column."""
    counts = status.activity.counts.items()
    facts = [status.ready.message] if status.ready.status == "True" else []
    facts += [f"{what} {count:,}" for what, count in counts if what not in (Count.IN, *_TOTALS)]
    return "; ".join(filter(None, facts))


def _notes(status: Status) -> list[str]:
    notes = [each.message for each in status.conditions if each.status == "False"]
    notes += [f"{part}: {cause}" for part, cause in status.activity.failing.items()]
    error = status.activity.last_error
    if error and not any(error.endswith(note) for note in notes):
        notes.append(f"last error: {error}")
    return list(dict.fromkeys(notes))


def _bus_notes(bus: Activity) -> list[str]:
    notes = []
    if bus.last_error:
        notes.append(
            f"{bus.counts.get(Count.DEAD_LETTERS, 0):,} dead; last error: {bus.last_error}"
        )
    if bus.unrouted_topic:
        notes.append(f"{bus.counts.get(Count.UNROUTED, 0):,} unrouted, as on {bus.unrouted_topic}")
    return notes
