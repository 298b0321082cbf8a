"""Writers and readers behind PgBouncer in transaction mode, which shares server connections."""

import asyncio
import secrets
from collections import Counter
from contextlib import ExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psycopg
import pytest

from headrace import Observation, Point, Refused
from headrace.connectors import postgres
from headrace.ngsi_ld.places import stored_places
from headrace.resources.destinations.timescale import Timescale as Settings
from headrace.resources.metadata import PointMetadata
from headrace_services.timeseries_reader import database
from headrace_services.writers.timescale import build_writer
from headrace_services.writers.timescale.expiry import delete_older
from support.databases import Postgres, Timescale, query
from support.engine import message
from support.farm import PLATFORM_TABLES, entity, stand_in_broker
from support.reader import reader_of
from support.stores import PgBouncer

# The extension defines its settings when a connection first uses it.
SESSION = """
SELECT pg_backend_pid(),
    (SELECT jsonb_object_agg(name, setting) FROM pg_settings
        WHERE name NOT LIKE '%.%' OR source = 'session'),
    (SELECT array_agg(statement) FROM pg_prepared_statements),
    (SELECT array_agg(relname) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')
"""
SCHEMA = "plant"


@pytest.fixture(scope="module", params=[Postgres, Timescale])
def servers(request):
    with request.param() as server, PgBouncer(server) as pooler:
        # In this zone, the last hours of the year 9999 are outside Python's range.
        query(server.dsn(), "ALTER ROLE postgres SET timezone = 'Asia/Kolkata'")
        yield server, pooler


@pytest.fixture
def db(servers):
    """A database behind the pooler. The test fails if it leaves anything in a session."""
    server, pooler = servers
    direct = server.new_database()
    name = direct.rpartition("/")[2]
    before = sessions(pooler.dsn(name))
    yield SimpleNamespace(
        dsn=pooler.dsn(name),
        ask=lambda statement: query(direct, statement),
    )
    assert sessions(pooler.dsn(name)) == before


def sessions(dsn):
    """Return what another client finds on each of the pool's server connections."""
    with ExitStack() as stack:
        clients = [
            stack.enter_context(psycopg.connect(dsn, application_name="other"))
            for _ in range(PgBouncer.POOL_SIZE)
        ]
        found = {pid: rest for pid, *rest in (it.execute(SESSION).fetchone() for it in clients)}
    assert len(found) == PgBouncer.POOL_SIZE
    return found


@asynccontextmanager
async def writer_of(db, **keys):
    counts = Counter()
    context = SimpleNamespace(partition=0, count=lambda what, n=1: counts.update({what: n}))
    writer = build_writer(
        Settings.model_validate({"dsn": db.dsn, "schema": SCHEMA} | keys), context
    )
    try:
        await writer.start()
        yield writer, counts
    finally:
        await writer.stop()


def observed(point, time, value):
    kind = "string" if isinstance(value, str) else "number"
    return Observation("acme", point, time, kind, value, False)


async def test_observations_are_written_replaced_deleted_and_read(db):
    now, far = datetime.now(UTC), datetime(9999, 12, 31, 23, tzinfo=UTC)
    async with writer_of(db) as (writer, counts):
        await writer.write([observed("level", now - timedelta(hours=49), -1.0)])
        # The driver would prepare a statement at its sixth use.
        for number in range(8):
            time = now + timedelta(seconds=number)
            await writer.write([observed("level", time, 0.5), observed("note", time, "a")])
            await writer.write([observed("level", time, float(number))])
            await writer.check()
        await writer.write([observed("far", far, 1.0)])
        await writer.write([observed("far", far, "second")])
        await writer.write_missing([observed("far", far, "third")])
        with pytest.raises(Refused):
            await writer.write([observed(secrets.token_hex(3000), now, 1.0)])
        await writer.describe([Point("acme", "level", PointMetadata(unit="m"))])
    assert (counts["replaced"], counts["kept"]) == (9, 1)

    stored = f"SELECT array_agg(value ORDER BY time) FROM {SCHEMA}.observations"
    assert db.ask(stored) == [([-1, *range(8)],)]
    # A writer's stop could interrupt the deletion, and the pooler would then replace that session.
    await delete_older(Settings(dsn=db.dsn, schema=SCHEMA), "2d", lambda *_: None)
    assert db.ask(stored) == [(list(range(8)),)]
    assert db.ask("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []

    async with stand_in_broker() as broker, reader_of(db.dsn, broker, schema=SCHEMA) as reader:
        points = (await reader.get("/points/latest")).json()["points"]
    assert [(it["uri"], it["unit"], it["timestamp"], it["value"]) for it in points] == [
        ("far", None, far.isoformat(), "second"),
        ("level", "m", time.isoformat(), 7),
        ("note", None, time.isoformat(), "a"),
    ]


async def test_the_datahub_layout_is_written_and_read(db):
    signal = {"name": "level", "address": {"entityId": "urn:ngsi-ld:Tank:a", "entityType": "Tank"}}
    hour = {"municipality_code": "31201", "source": "OPEN-METEO", "data_type": "HISTORY"}
    async with writer_of(db, layout="datahub") as (writer, _):
        for number in range(8):
            time = f"2026-04-08T0{number}:00:00Z"
            bodies = [
                {"signal": signal, "samples": [{"value": number, "sourceTs": time}]},
                hour | {"observed_at": time, "temp_avg": -number},
            ]
            messages = [message({"body": body}, tenant="acme") for body in bodies]
            await writer.write([SimpleNamespace(message=it) for it in messages])
    async with stand_in_broker() as broker, reader_of(db.dsn, broker, schema=SCHEMA) as reader:
        broker.put("acme", entity("Tank", "a"))
        level = (await reader.data("urn:ngsi-ld:Tank:a", attrs="level")).json()
        weather = (await reader.data("31201", attrs="temp_avg")).json()
    assert level["attributes"] == {"level": list(range(8))}
    assert weather["attributes"] == {"temp_avg": [-number for number in range(8)]}
    assert level["timestamps"][0] == weather["timestamps"][0] == "2026-04-08T00:00:00+00:00"


async def test_a_platforms_tables_are_read(db):
    db.ask(PLATFORM_TABLES)
    db.ask("INSERT INTO tenant_weather_locations VALUES (DEFAULT, 'acme', '31201')")
    (place,) = (await stored_places(db.dsn)).located
    assert (place.tenant, place.code) == ("acme", "31201")


async def test_a_query_that_fails_or_runs_too_long_leaves_nothing(db, monkeypatch):
    with pytest.raises(ConnectionError, match="read-only transaction"):
        await postgres.fetch(db.dsn, "CREATE TABLE t ()")
    monkeypatch.setattr(postgres, "_FETCH_SECONDS", 0.5)
    monkeypatch.setattr(postgres, "_GRACE_SECONDS", 30)
    with pytest.raises(ConnectionError, match="statement timeout"):
        await postgres.fetch(db.dsn, "SELECT pg_sleep(60)")


@pytest.mark.parametrize("servers", [Postgres], indirect=True)
async def test_a_query_that_the_pooler_holds_back_fails_in_time(servers, monkeypatch):
    dsn = servers[1].dsn("postgres")
    monkeypatch.setattr(postgres, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(postgres, "_FETCH_SECONDS", 0.5)
    monkeypatch.setattr(database, "_QUERY_SECONDS", 0.5)
    reader = database.Database(dsn, None)
    with ExitStack() as stack:
        for _ in range(PgBouncer.POOL_SIZE):
            stack.enter_context(psycopg.connect(dsn)).execute("SELECT")
        asked = reader.rows("SELECT 1"), postgres.fetch(dsn, "SELECT 1")
        errors = await asyncio.gather(*asked, return_exceptions=True)
    assert list(map(repr, errors)) == ["ConnectionError('PostgreSQL: no answer in 0.5 s')"] * 2
    monkeypatch.undo()
    assert await reader.rows("SELECT 1") == [(1,)]
    await reader.aclose()
