"""A large export is backfilled through the command line, while live readings flow.

HEADRACE_TEST_BACKFILL_ROWS sets its size. With `-s`, the test prints the rate and the peak memory.
"""

import asyncio
import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from headrace.messages.envelope import from_ms, now_ms
from support.databases import Postgres, query
from support.inprocess import OUT
from support.manifests import resource, route, update, write
from support.processes import children_of
from support.waiting import until

TAGS = [f"Press.T{number:02}" for number in range(20)]
# Rounded up to whole minutes, of six readings for each tag.
ROWS = int(os.environ.get("HEADRACE_TEST_BACKFILL_ROWS", 36_000))
ROWS += -ROWS % (6 * len(TAGS))
HELSINKI = ZoneInfo("Europe/Helsinki")
STEP = timedelta(seconds=10)
# The clocks go back two hours later.
START = datetime(2024, 10, 26, 23, tzinfo=UTC)
END = START + ROWS // len(TAGS) * STEP
REDUCERS = {"count": len, "sum": sum, "min": min, "max": max}
STORED = "SELECT uri, time, value FROM observations JOIN points USING (point_id)"
DIGEST = "SELECT count(*), sum(value), sum(xmin::text::bigint) FROM observations WHERE time < %s"


def history():
    """Yield readings by tag and newest first. Sums of quarters are exact."""
    for number, tag in enumerate(TAGS):
        for step in reversed(range(ROWS // len(TAGS))):
            yield tag, START + step * STEP, (step * 7919 + number * 31) % 4001 / 4


def write_export(path):
    with path.open("w", encoding="utf-8-sig", newline="\r\n") as file:
        file.write("Press line export\n\nDate;Time;Tag name;Value;Quality\n")
        for tag, moment, value in history():
            local = f"{moment.astimezone(HELSINKI):%d.%m.%Y;%H:%M:%S}"
            file.write(f"{local};{tag};{str(value).replace('.', ',')};192\n")


def topic_of(tag):
    return "acme/" + tag.lower().replace(".", "/")


def rows_of(readings):
    """Work out the database's rows: each reading, and each minute's figures."""
    rows = {}
    minutes = defaultdict(list)
    for tag, moment, value in readings:
        rows[topic_of(tag), moment] = value
        minutes[topic_of(tag), moment.replace(second=0, microsecond=0)].append(value)
    for (topic, minute), values in minutes.items():
        rows |= {(f"{topic}#{name}.1m", minute): fn(values) for name, fn in REDUCERS.items()}
    return rows


def manifests(dsn):
    table = "tag,topic\n" + "".join(f"{tag},{topic_of(tag)}\n" for tag in TAGS)
    lookup = {"lookup": {"table": {"source": table}, "match": {"tag": "body.signal.id"}}}
    minutes = {"aggregate": {"window": "1m", "fn": list(REDUCERS)}}
    outputs = [{"destination": "out"}, {"destination": "out", "pipeline": [minutes]}]
    return (
        route("r", lookup, subscribe=["plc/+"], outputs=outputs),
        resource("Destination", "out", timescale={"dsn": dsn}),
    )


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]) // 1024


async def backfill(site, *arguments):
    """Run the command. Return what it printed, and its peak memory."""
    process = site.start("backfill", *arguments)
    peak = 0

    def has_ended():
        nonlocal peak
        with suppress(OSError, TypeError):
            peak = peak_megabytes(process.pid)
        return process.poll() is not None

    await until(has_ended, "the backfill to end", timeout=120 + ROWS / 1000)
    assert process.returncode == 0, process.log.read_text()
    return process.log.read_text(), peak


@pytest.mark.timeout(180 + ROWS / 1000)
async def test_a_backfill_is_exact_changes_no_live_result_and_adds_nothing_twice(embedded_site):
    site = embedded_site
    export = site.folder / "export.csv"
    write_export(export)
    arguments = [export, "--route=r", "--topic=plc/{name}", "--zone=Europe/Helsinki"]
    arguments += [f"--to={END.isoformat()}"]
    live = []
    is_done = asyncio.Event()

    async def publish(readings):
        sent = [(f"plc/{tag}", at, update(value, tag)) for tag, at, value in readings]
        await site.publish(*sent)
        live.extend((tag, from_ms(at), value) for tag, at, value in readings)

    async def keep_publishing():
        while not is_done.is_set():
            at = now_ms()
            await publish([(tag, at, float(len(live))) for tag in TAGS])
            await asyncio.sleep(0.1)

    with Postgres() as database:
        dsn = database.dsn()
        run = site.start("run", write(site.folder / "all.yaml", *manifests(dsn)))
        await until(lambda: "the console is at" in run.log.read_text())
        await until(site.store.all)
        await site.becomes(OUT, "Running")
        # The export has this minute too, with other values.
        await publish([(TAGS[0], int(START.timestamp()) * 1000, -1.0)])
        await site.flush()
        await until(lambda: len(query(dsn, STORED)) == len(rows_of(live)))
        overlap = rows_of(live)
        live.clear()

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(keep_publishing())
            began = time.monotonic()
            printed, peak = await backfill(site, *arguments)
            seconds = time.monotonic() - began
            once = query(dsn, DIGEST, (END,))
            await backfill(site, *arguments)
            assert query(dsn, DIGEST, (END,)) == once
            is_done.set()
        print(f"\n{printed}{ROWS / seconds:,.0f} rows a second, over {seconds:.0f} s")
        (host,) = children_of(run.pid)
        print(f"peak memory: the command {peak} MB, the host {peak_megabytes(host.pid)} MB")

        await site.flush()
        expected = rows_of(history()) | overlap | rows_of(live)
        await until(lambda: query(dsn, "SELECT count(*) FROM observations") == [(len(expected),)])
        stored = query(dsn, STORED)
        assert await site.stop(run) == 0

    assert [row for row in stored if expected.get(row[:2]) != row[2]] == []
    assert "out kept 5 stored rows with another value" in printed
    assert await site.dead_letters() == []
