"""Writers that drain a Destination's stream, and plain psycopg as the yardstick."""

import time
from collections.abc import Callable
from itertools import islice

import psycopg
import pyarrow.compute
import pyarrow.dataset
from backlog import CHUNK, Backlog
from standard_job import SIGNALS, START_MS, STEP_MS, is_good, value_of
from track import Lap, Track

from headrace.bus import streams
from headrace.messages.envelope import from_ms
from support.databases import Timescale, query
from support.manifests import file_destination, resource, route

OUT = streams.destination("out")
FORWARDED = Backlog(partitions=2, origin="Route/copy")
Row = tuple[object, ...]


async def parquet(track: Track, count: int) -> Lap:
    folder, count = track.site.folder / "archive", count // 2
    # A file's end is the only commit, so the time can end only with one.
    lap = await _drain(track, file_destination("out", folder, rollEverySecs=1), count)
    await track.site.stop(track.site.processes[0])
    values = pyarrow.dataset.dataset(folder).to_table(["valueDouble"])["valueDouble"]
    wanted = sum(value_of(n % SIGNALS, n // SIGNALS) for n in range(count))
    assert (len(values), pyarrow.compute.sum(values).as_py()) == (count, wanted)
    return lap


async def timescale(track: Track, count: int) -> Lap:
    with Timescale() as server:
        dsn = server.new_database()
        lap = await _drain(
            track, resource("Destination", "out", timescale={"dsn": dsn}), count // 4
        )
        _check_rows(dsn, count // 4)
    return lap


async def executemany(track: Track, count: int) -> Lap:
    def insert(cursor: psycopg.Cursor, rows: list[Row]) -> None:
        cursor.executemany(
            "INSERT INTO observations (time, point_id, value, reason) VALUES (%s, %s, %s, %s)", rows
        )

    return await _from_memory(track, count // 20, insert)


async def bare_copy(track: Track, count: int) -> Lap:
    def copy(cursor: psycopg.Cursor, rows: list[Row]) -> None:
        statement = "COPY observations (time, point_id, value, reason) FROM STDIN (FORMAT binary)"
        with cursor.copy(statement) as copying:
            copying.set_types(["timestamptz", "int4", "float8", "int2"])
            for row in rows:
                copying.write_row(row)

    return await _from_memory(track, count // 4, copy)


async def _drain(track: Track, destination: object, count: int) -> Lap:
    await track.site.apply(route("copy"), destination)
    worker = track.site.start("serve", "destination", "out")
    first, *rest = FORWARDED.chunks(0, count)
    return await track.lap(worker, OUT, OUT, [first], rest)


async def _from_memory(
    track: Track, count: int, store: Callable[[psycopg.Cursor, list[Row]], None]
) -> Lap:
    """Rows that are ready made, into the tables that the writer has set up."""
    with Timescale() as server:
        dsn = server.new_database()
        await _drain(track, resource("Destination", "out", timescale={"dsn": dsn}), 2 * CHUNK)
        track.site.kill_all()
        query(dsn, "TRUNCATE observations")
        ids = [each for (each,) in query(dsn, "SELECT point_id FROM points")]
        rows = iter([_row(ids, *divmod(number, SIGNALS)) for number in range(count)])
        began, cpu_before = time.monotonic(), time.process_time()
        with psycopg.connect(dsn) as db:
            while batch := list(islice(rows, CHUNK)):
                store(db.cursor(), batch)
                db.commit()
        seconds, cpu = time.monotonic() - began, time.process_time() - cpu_before
        _check_rows(dsn, count)
    return Lap(count / seconds, 1e6 * cpu / count)


def _row(ids: list[int], step: int, signal: int) -> Row:
    cells = (value_of(signal, step), None) if is_good(signal, step) else (None, 1)
    return from_ms(START_MS + step * STEP_MS), ids[signal], *cells


def _check_rows(dsn: str, count: int) -> None:
    pairs = (divmod(number, SIGNALS) for number in range(count))
    total = sum(value_of(signal, step) for step, signal in pairs if is_good(signal, step))
    stored = query(dsn, "SELECT count(*), sum(value) FROM observations")
    assert stored == [(count, total)], stored
