"""`deleteAfter`, on PostgreSQL and on TimescaleDB."""

import secrets
from asyncio import to_thread
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from headrace.resources.destinations.timescale import Timescale
from headrace.resources.validation import validate
from headrace_services.writers.timescale import TimescaleWriter, expiry
from support.databases import needing_root, query
from support.inprocess import OUT, writing
from support.waiting import until

AGES = "SELECT DISTINCT round(extract(epoch FROM now() - time) / 3600)::int FROM {} ORDER BY 1"


@pytest.fixture(params=["postgres", needing_root("timescale")])
async def db(request):
    """Tables with 120 points, each with a number and a text of four ages."""
    dsn, schema = request.getfixturevalue(request.param).dsn(), f"t{secrets.token_hex(4)}"
    db = SimpleNamespace(
        block={"dsn": dsn, "schema": schema}, ask=partial(query, dsn, schema=schema)
    )
    async with writer_of(db):
        db.ask("INSERT INTO points (tenant, uri) SELECT 't', n FROM generate_series(1, 120) n")
    add_rows(db, 1, 47, 49, 1000)
    return db


def add_rows(db, *hours):
    for table in ("observations", "observations_text"):
        db.ask(
            f"INSERT INTO {table} (point_id, time) SELECT point_id, now() - h * interval '1h'"
            f" FROM points, unnest(ARRAY{list(hours)}) h"
        )


def ages(db):
    tables = ("observations", "observations_text")
    return [[age for (age,) in db.ask(AGES.format(table))] for table in tables]


@asynccontextmanager
async def writer_of(db, **keys):
    counts = Counter()
    context = SimpleNamespace(partition=0, count=lambda what, n: counts.update({what: n}))
    writer = TimescaleWriter(Timescale.model_validate(db.block | keys), context)
    try:
        yield await writer.start(), counts
    finally:
        await writer.stop()


async def test_old_rows_are_deleted_in_parts_and_again_later(db, monkeypatch):
    monkeypatch.setattr(expiry, "ROWS_PER_TRANSACTION", 70)
    monkeypatch.setattr(expiry, "INTERVAL_SECONDS", 0.05)

    async def has_no_old_rows():
        return await to_thread(ages, db) == [[1, 47], [1, 47]]

    async with writer_of(db, deleteAfter="2d") as (description, counts):
        assert description.endswith("; deleting after 2d")
        await until(has_no_old_rows)
        await to_thread(add_rows, db, 50)
        await until(has_no_old_rows)
    assert db.ask("SELECT count(*) FROM observations") == [(240,)]
    assert counts["deleted"] + counts["deletedChunks"] and not counts["deleteFailures"]


async def test_retention_deletes_nothing_where_it_never_did(db):
    async with writer_of(db, retention="2d") as (description, _):
        assert "retention is not applied" in description
    assert ages(db) == [[1, 47, 49, 1000]] * 2


async def test_an_age_from_before_the_year_one_deletes_nothing(db):
    counts = Counter()
    settings = Timescale.model_validate(db.block)
    await expiry.delete_older(settings, "999999999d", lambda what, n: counts.update({what: n}))
    assert ages(db) == [[1, 47, 49, 1000]] * 2 and not +counts


def forbid_deleting(db):
    db.ask(
        "CREATE FUNCTION no() RETURNS trigger AS $$BEGIN RAISE 'audited'; END$$ LANGUAGE plpgsql"
    )
    db.ask("CREATE TRIGGER no BEFORE DELETE ON observations FOR EACH ROW EXECUTE FUNCTION no()")
    add_rows(db, 48.01)


async def test_a_failure_is_counted_and_its_cause_logged(db, caplog):
    forbid_deleting(db)
    async with writer_of(db, deleteAfter="2d") as (_, counts):
        await until(lambda: counts["deleteFailures"])
    assert "rows older than 2d cannot be deleted: PostgreSQL: audited" in caplog.text


async def test_status_names_the_cause_until_a_deletion_succeeds(embedded_site, db, monkeypatch):
    monkeypatch.setattr(expiry, "INTERVAL_SECONDS", 0.05)
    forbid_deleting(db)

    async def failing():
        return (await embedded_site.statuses())[OUT].activity.failing

    async def has_recovered():
        return not await failing()

    async with writing(embedded_site, timescale=db.block | {"deleteAfter": "2d"}):
        assert await until(failing) == {
            "deleteAfter": "rows older than 2d cannot be deleted: PostgreSQL: audited"
        }
        await to_thread(db.ask, "DROP TRIGGER no ON observations")
        await until(has_recovered)
    assert ages(db) == [[1, 47], [1, 47]]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"deleteAfter": "3m"}, "not in hours or days"),
        ({"deleteAfter": "0d"}, "above zero"),
        ({"deleteAfter": "3d", "retention": "3d"}, "exclude each other"),
        ({"deleteAfter": "3d", "layout": "datahub"}, "sets no policies"),
    ],
)
def test_a_doubtful_age_is_refused(keys, expected):
    (error,) = validate(Timescale, {"dsn": "postgresql://db/plant", **keys})
    assert expected in str(error)
