"""While the bus is away an adapter's readings wait on disk, and none is lost in silence."""

import asyncio
import json
import os
import sqlite3
import threading
from collections import Counter
from contextlib import aclosing, asynccontextmanager, closing

import pytest

from headrace.bus.protocol import BusError
from headrace.bus.records import NUMBER
from headrace.messages.envelope import now_ms
from headrace.messages.limits import MIB
from headrace.messages.message import Message
from headrace.runtime.source import publisher as publishing
from headrace.runtime.source import uplink
from headrace.runtime.source.publisher import Publisher
from headrace.runtime.source.spool import Spool
from headrace.runtime.source.uplink import Uplink
from headrace.tasks import background
from support.embedded_bus import small_disk
from support.waiting import until


class Gate:
    """A bus that keeps what it is sent. It can refuse, or take records and withhold its answer."""

    def __init__(self):
        self.records, self.refuses = [], False
        self.answering = asyncio.Event()
        self.answering.set()

    async def publish(self, records):
        if self.refuses:
            raise BusError("away")
        self.records += records
        await self.answering.wait()

    @property
    def values(self):
        return [json.loads(each.value)[0] for each in self.records]


class Site:
    def __init__(self, folder):
        self.bus, self.path, self.lost = Gate(), folder / "spool.sqlite", Counter()

    @asynccontextmanager
    async def adapter(self, max_bytes=64 * MIB):
        def on_loss(count, reason, cause):
            self.lost[reason] += count

        publisher = Publisher(Uplink(self.bus), "Source/s", Spool(self.path), on_loss, now_ms)
        publisher.max_spool_bytes = max_bytes
        await publisher.open()
        async with aclosing(publisher), background(publisher.run()):
            yield publisher

    async def spool(self, values):
        self.bus.refuses = True
        async with self.adapter() as publisher:
            offer(publisher, values)
        self.bus.refuses = False

    async def drain(self, publisher):
        self.bus.refuses = False
        await until(lambda: not len(publisher) and not self.path.exists(), "an empty spool")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def tiny_disk(tmp_path):
    with small_disk(tmp_path, 0.25):
        yield


def offer(publisher, values, topic="t"):
    for value in values:
        # Padded with what does not compress.
        payload = json.dumps([value, os.urandom(100).hex()]).encode()
        publisher.offer(Message(topic, "default", value, payload), 1)


async def test_a_healthy_bus_needs_no_disk(site, monkeypatch):
    monkeypatch.setattr(publishing, "_SPOOL_AFTER_SECONDS", 60)
    async with site.adapter(max_bytes=1) as publisher:
        offer(publisher, range(12_000))
        await publisher.durable()
        assert not site.path.exists()
    assert (site.bus.values, site.lost) == (list(range(12_000)), {})


async def test_a_backlog_leaves_in_order_across_restarts_with_its_own_times_and_numbers(site):
    await site.spool(range(7000))
    await site.spool(range(7000, 7500))
    async with site.adapter() as publisher:
        assert publisher.spooled == 7500
        offer(publisher, range(7500, 7600))
        await site.drain(publisher)
    assert (site.bus.values, site.lost) == (list(range(7600)), {})
    headers = [dict(each.headers) for each in site.bus.records]
    assert [int(each["recvMs"]) for each in headers] == site.bus.values
    assert len({each[NUMBER] for each in headers}) == 7600
    assert {tuple(each) for each in headers} == {("tenant", "recvMs", "origin", "number")}


async def test_what_was_both_delivered_and_spooled_goes_again_under_the_same_numbers(site):
    site.bus.answering.clear()
    async with site.adapter() as publisher:
        offer(publisher, range(10))
        await publisher.durable()
    site.bus.answering.set()
    async with site.adapter() as publisher:
        await site.drain(publisher)
    numbers = [dict(each.headers)[NUMBER] for each in site.bus.records]
    assert (site.bus.values, numbers[:10]) == (2 * list(range(10)), numbers[10:])


async def test_a_late_answer_leaves_nothing_to_send_twice(site):
    site.bus.answering.clear()
    async with site.adapter() as publisher:
        offer(publisher, range(10))
        await until(lambda: site.bus.records)
        offer(publisher, range(10, 20))
        await publisher.durable()
        site.bus.answering.set()
        await site.drain(publisher)
    assert site.bus.values == list(range(20))


async def test_a_full_spool_keeps_its_size_counts_its_losses_and_keeps_each_newest_value(site):
    site.bus.refuses = True
    async with site.adapter(max_bytes=100_000) as publisher:
        offer(publisher, range(1000))
        await until(lambda: not publisher.has_room)
        assert 50_000 < site.path.stat().st_size <= 100_000
        waiting = asyncio.create_task(publisher.wait_for_room())
        offer(publisher, range(1000, 1050))
        offer(publisher, [2000], "steady")
        await until(lambda: publisher.fault)
        assert not waiting.done()
        await site.drain(publisher)
        await waiting
    assert site.bus.values == [*range(1000), 1049, 2000]
    assert site.lost == {"SpoolFull": 49}


@pytest.mark.parametrize("is_bus_away", [False, True])
async def test_an_adapter_that_is_paced_never_fills_memory(site, monkeypatch, is_bus_away):
    monkeypatch.setattr(publishing, "_PACE_RECORDS", 100)
    monkeypatch.setattr(uplink, "MAX_MEMORY_BYTES", 50_000)
    site.bus.refuses = is_bus_away
    async with site.adapter() as publisher:
        for start in range(0, 2000, 50):
            offer(publisher, range(start, start + 50))
            await publisher.pace()
        await site.drain(publisher)
    assert site.bus.values == list(range(2000)) and not site.lost


async def test_a_full_spool_does_not_hold_a_paced_adapter(site, monkeypatch):
    monkeypatch.setattr(publishing, "_PACE_RECORDS", 100)
    site.bus.refuses = True
    async with site.adapter(max_bytes=64 * 1024) as publisher:
        offer(publisher, range(2000))
        await publisher.pace()
        assert publisher.is_spool_full


async def test_what_a_full_spool_leaves_at_a_stop_is_counted(site):
    site.bus.refuses = True
    async with site.adapter(max_bytes=100_000) as publisher:
        offer(publisher, range(1000))
    async with site.adapter() as publisher:
        await site.drain(publisher)
    assert site.lost["SpoolFull"] > 0
    assert site.bus.values == list(range(1000 - site.lost["SpoolFull"]))


async def test_a_full_disk_is_named_and_what_it_holds_is_still_sent(site, tiny_disk):
    await site.spool(range(600))
    with pytest.raises(OSError, match="No space"):
        site.path.with_name("filler").write_bytes(bytes(MIB))
    site.bus.refuses = True
    async with site.adapter() as publisher:
        offer(publisher, range(600, 900))
        safe = asyncio.create_task(publisher.durable())
        await until(lambda: "disk is full" in publisher.disk_fault)
        assert not safe.done()
        await site.drain(publisher)
        await safe
        assert publisher.disk_fault == ""
    assert (site.bus.values, site.lost) == (list(range(900)), {})


async def test_damage_costs_only_the_part_that_is_damaged(site):
    await site.spool(range(600))
    with closing(sqlite3.connect(site.path)) as db, db:
        db.execute("UPDATE batches SET records = x'0102' WHERE last = 400")
    async with site.adapter() as publisher:
        await site.drain(publisher)
    assert site.bus.values == [*range(200), *range(400, 600)]
    assert site.lost == {"SpoolDamaged": 200}


@pytest.mark.parametrize(("page", "lost"), [(0, 1), (10, 600)])
async def test_a_ruined_file_is_set_aside_and_readings_flow_on(site, page, lost):
    await site.spool(range(600))
    with site.path.open("r+b") as file:
        file.seek(page * 4096)
        file.write(b"\xff" * 4096)
    async with site.adapter() as publisher:
        await until(lambda: site.lost)
        offer(publisher, [600])
        await site.drain(publisher)
    assert (site.bus.values, site.lost) == ([600], {"SpoolDamaged": lost})
    assert site.path.with_suffix(".damaged").exists()


async def test_a_later_release_s_spool_is_left_alone(site):
    await site.spool(range(5))
    with closing(sqlite3.connect(site.path)) as db:
        db.execute("PRAGMA user_version = 99")
    content = site.path.read_bytes()
    async with site.adapter() as publisher:
        offer(publisher, [5])
        await publisher.durable()
        assert "upgrade Headrace" in publisher.disk_fault
    assert (site.bus.values, site.path.read_bytes()) == ([5], content)


async def test_what_the_bus_has_accepted_leaves_the_spool_at_a_stop(site):
    site.bus.answering.clear()
    async with site.adapter() as publisher:
        offer(publisher, range(10))
        await publisher.durable()
        # Keep the spool's thread busy, so that the stop cancels the discard before it starts.
        released = threading.Event()
        publisher._disk.submit(released.wait)
        site.bus.answering.set()
        await publisher.settled()
        asyncio.get_running_loop().call_later(0.05, released.set)
    assert not site.path.exists()
