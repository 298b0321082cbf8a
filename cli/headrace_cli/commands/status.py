import msgspec
from rich.console import Console

from headrace.planning.conditions import Condition, Status
from headrace.reports.report import Activity
from headrace.runtime.worker import Installation
from headrace_cli.console_client import ConsoleUrl, ask
from headrace_cli.options import DEFAULT_STATE, AsJson, BusAddress, RedisUrl, State
from headrace_cli.output import print_json
from headrace_cli.status_table import status_table


def status(
    as_json: AsJson = False,
    console: ConsoleUrl = None,
    state: State = DEFAULT_STATE,
    bus: BusAddress = None,
    redis: RedisUrl = None,
) -> None:
    """Show whether each resource is ready, its backlog, and the cause of any failure."""
    answer = ask(console, Installation(state, bus, redis), "GET", "status")
    if as_json:
        print_json(answer)
        return
    statuses = [
        Status(
            each["kind"],
            each["name"],
            [Condition(**condition) for condition in each["conditions"]],
            each["runsOn"],
            each["lag"],
            msgspec.convert(each["activity"], Activity),
        )
        for each in answer["resources"]
    ]
    Console().print(status_table(statuses, msgspec.convert(answer["bus"], Activity)))
