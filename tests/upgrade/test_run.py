"""The last release's `run` is stopped at the worst moment, and this code takes over its folder."""

import re
import signal
import sqlite3
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest

from support import upgrade
from support.databases import Postgres
from support.manifests import write
from support.processes import children_of
from support.site import HEADRACE, parquet_rows
from support.waiting import until

RELEASED = [upgrade.RELEASED / "venv" / "bin" / "headrace"]


def spooled(state):
    for path in state.glob("sources/load/spool.sqlite"):
        with closing(sqlite3.connect(path)) as spool:
            if spool.execute("SELECT 1 FROM sqlite_schema WHERE name = 'batches'").fetchall():
                return spool.execute("SELECT total(count) FROM batches").fetchone()[0]
    return 0


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.timeout(400)
async def test_nothing_is_lost_doubled_or_renamed(tmp_path, stack):
    def run(command):
        process = subprocess.Popen(
            [*command, "run", "site.yaml"], cwd=tmp_path, stderr=stack.enter_context(log.open("a"))
        )
        stack.enter_context(process)
        stack.callback(process.terminate)
        return process

    def rows(name):
        return parquet_rows(tmp_path / name)

    state, log = tmp_path / ".headrace", tmp_path / "log"
    stack.callback(lambda: print(log.read_text()))
    broker, plant, database = map(
        stack.enter_context, (upgrade.Broker(), upgrade.Plant(), Postgres())
    )
    dsn = database.dsn()
    site = upgrade.manifests(broker, plant, dsn)
    write(tmp_path / "site.yaml", *site, *upgrade.windows("1s"))
    old = run(RELEASED)
    await until(broker.has_subscriber, "the release to subscribe")

    with upgrade.Load(broker) as load:
        await until(lambda: upgrade.has_every_point(dsn), "the release to store every point")
        points, counts = upgrade.points(dsn), upgrade.row_counts(dsn)

        database.kill()
        sent = load.sent
        await until(lambda: upgrade.has_readings(rows("files"), sent), "a backlog for the database")
        with closing(sqlite3.connect(state / "bus.sqlite", timeout=60)) as bus:
            bus.execute("BEGIN IMMEDIATE")
            await until(lambda: spooled(state) >= 200, "a spool")
            left = re.compile("source load: .* stay in the spool")
            load.pause_until(lambda: left.search(log.read_text()))
            old.terminate()
            await until(lambda: left.search(log.read_text()), "the adapter to stop")
            # The other workers would wait for the bus for over a minute.
            workers = children_of(old.pid)
            old.kill()
            for worker in workers:
                with suppress(ProcessLookupError):
                    worker.send_signal(signal.SIGKILL)
            await until(lambda: not any(each.is_running for each in workers), "them to end")
        assert spooled(state) >= 200

        database.start()
        sent = load.sent
        new = run(HEADRACE)
        await until(
            lambda: upgrade.has_readings(rows("files"), sent + 200), "the new code to catch up"
        )

    await until(lambda: upgrade.has_readings(rows("files"), load.sent), "the last readings")
    write(tmp_path / "site.yaml", *site, *upgrade.windows("2s"))
    await until(lambda: upgrade.has_folded(rows("files"), load.sent), "the short windows")
    await until(lambda: upgrade.has_folded(rows("totals"), load.sent), "the long window")
    await until(lambda: upgrade.stored_totals(dsn)["count"] >= load.sent, "the database")
    new.terminate()

    assert new.wait() == 0
    upgrade.check_numbers(rows("files"), rows("totals"), dsn, load.sent)
    assert upgrade.points(dsn) == points
    assert upgrade.every_point_has_grown(dsn, counts)
