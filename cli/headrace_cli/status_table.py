"""Status as a table."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from headrace.engine.results import Count
from headrace.planning.conditions import Status
from headrace.reports.report import Activity
from headrace.resources.kinds import subject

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
    return Group(table, *[Text(note, "yellow") for note in notes])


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
