"""`run --retention` and `--max-disk`."""

import base64
import os
import sqlite3
from contextlib import closing

import pytest
import typer

from headrace.messages.limits import MIB
from headrace.status.conditions import bus_activity
from headrace_cli.local.bus_limits import read_limits
from support.embedded_bus import DAY, size_of
from support.manifests import T0, file_destination, route, update, write
from support.site import headrace
from support.waiting import until


def test_the_defaults_are_a_week_and_no_size():
    assert read_limits(None, None, None) == (7 * DAY, None)
    assert read_limits(None, None, "kafka://broker:9092") == (7 * DAY, None)
    assert read_limits("30d", "2G", None) == (30 * DAY, 2_000_000_000)


@pytest.mark.parametrize(
    ("retention", "max_disk", "bus", "error"),
    [
        ("7", None, None, "is not a duration"),
        ("1w", None, None, "such as 12h or 30d"),
        ("0d", None, None, "the least is 1m"),
        (None, "500", None, "is not a size"),
        (None, "10GB", None, "such as 500Mi, 10Gi or 10G"),
        (None, "1Mi", None, "too small: write one of 16Mi or more"),
        ("3d", None, "kafka://broker:9092", r"\?retention=3d"),
        (None, "1Gi", "kafka://broker:9092", "for the embedded bus"),
    ],
)
def test_a_wrong_limit_is_refused_with_a_remedy(retention, max_disk, bus, error):
    with pytest.raises(typer.BadParameter, match=error):
        read_limits(retention, max_disk, bus)


async def test_other_processes_keep_to_the_limits_of_a_run_which_reports_the_loss(embedded_site):
    site = embedded_site
    write(site.folder / "m.yaml", route(), file_destination("out", "out"))
    run = site.start("run", "m.yaml", "--plan-only", "--retention", "2d", "--max-disk", "16Mi")
    await until(site.store.all, "the run's first report")

    async def publish(megabytes):
        for _ in range(megabytes):
            noise = base64.b64encode(os.urandom(MIB // 2)).decode()
            await site.publish(("t", T0, update(noise)))
            await site.publish(("t", T0, update(noise[::-1])))

    await publish(8)
    await until(lambda: "unread records take" in run.log.read_text(), "the warning")
    assert await site.bus.beginnings("bus") == [0]

    await publish(12)
    (first,) = await site.bus.beginnings("bus")
    await site.counts_up_to("Bus", "droppedUnread", first)
    assert bus_activity(await site.store.all()).counts["droppedUnread"] == first > 0
    # The WAL grows for as long as a read of the other process lasts.
    await until(lambda: size_of(site.installation.state) <= 16 * MIB, "the WAL to be emptied")
    status = headrace("status", env=site.environment | {"COLUMNS": "200"}).stdout
    assert f"Bus: dropped {first} unread records" in status
    with closing(sqlite3.connect(site.installation.state / "bus.sqlite")) as db:
        assert db.execute("SELECT retention_ms FROM limits").fetchone() == (2 * DAY,)
