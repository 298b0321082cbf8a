"""The bus keeps to its limits and its disk, and counts what it drops for that."""

import os
import shutil
import sqlite3
from contextlib import aclosing, closing, suppress

import pytest

from headrace.bus.protocol import BusError, Gap, Outgoing, Stream
from headrace.bus.sqlite import Limits, SqliteBus
from headrace.bus.streams import snapshot
from headrace.messages.limits import MIB
from support.embedded_bus import (
    CONSUMER,
    DAY,
    HOUR,
    STREAMS,
    noise,
    read_up_to,
    size_of,
    small_disk,
    tidy,
)
from support.site import read_all

LIMIT = 16 * MIB


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 16) as folder:
        yield folder


@pytest.fixture
async def cramped(machine, disk):
    async with aclosing(SqliteBus(disk / "bus.sqlite")) as bus:
        await bus.ensure(STREAMS)
        await bus.set_consumers([CONSUMER])
        yield bus


async def fill(bus):
    """Publish until the bus refuses. Return how many records it has acknowledged."""
    count = 0
    with pytest.raises(BusError, match="disk is full"):
        while True:
            await bus.publish(noise(100))
            count += 100
    return count


def take_the_rest(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


async def dropped(bus):
    return (await bus.usage()).dropped


async def test_every_process_keeps_to_the_stored_retention(machine, bus):
    await bus.set_limits(Limits(HOUR))
    await bus.set_consumers([CONSUMER])
    await bus.publish([*noise(5), read_up_to(2)])
    machine.pass_time(2 * HOUR)
    async with machine.open_bus() as other:
        await other.publish(noise(1))
    assert await bus.beginnings("log") == [5]
    assert await dropped(bus) == {"Retention": (5, 3)}


async def test_a_quiet_bus_expires_and_gives_the_space_back(machine, bus):
    await bus.publish(noise(30_000))
    machine.pass_time(8 * DAY)
    await tidy(bus)
    assert await bus.beginnings("log") == [30_000]
    assert (await bus.usage()).block_bytes == 0
    assert size_of(machine.path.parent) < 20 * MIB


async def test_the_files_stay_within_the_limit_and_the_loss_is_counted(machine, bus):
    await bus.set_limits(Limits(max_bytes=LIMIT))
    await bus.set_consumers([CONSUMER])
    await bus.publish([read_up_to(0), Outgoing("state", b"plan", b"kept")])
    for _ in range(60):
        await bus.publish(noise(500))
        assert size_of(machine.path.parent) <= LIMIT
    with pytest.raises(Gap) as gap:
        await (await bus.reader("log", {0: 0})).read(0)
    assert await dropped(bus) == {"MaxDisk": (gap.value.missed, gap.value.missed)}
    assert len(await read_all(bus, "log")) == 30_000 - gap.value.missed > 10_000
    assert (await snapshot(bus, "state"))[b"plan"] == b"kept"


async def test_read_records_go_before_older_unread_ones_and_dead_letters(bus):
    await bus.ensure([Stream("stuck", 1), Stream("letters", 1)])
    await bus.set_limits(Limits(max_bytes=LIMIT))
    await bus.set_consumers([CONSUMER, CONSUMER._replace(stream="stuck", key=b"other")])
    await bus.publish(noise(3000, "stuck") + noise(10, "letters"))
    for end in range(1000, 20_001, 1000):
        await bus.publish([*noise(1000), read_up_to(end)])
    assert [await bus.beginnings(stream) for stream in ("stuck", "letters")] == [[0], [0]]
    (first,) = await bus.beginnings("log")
    assert await dropped(bus) == {"MaxDisk": (first, 0)}


async def test_a_quiet_bus_is_within_its_limit_again_once_a_slow_reader_has_ended(machine, bus):
    await bus.set_limits(Limits(max_bytes=LIMIT))
    await tidy(bus)
    with closing(sqlite3.connect(machine.path)) as slow:
        slow.execute("BEGIN")
        slow.execute("SELECT * FROM partitions").fetchall()
        for _ in range(40):
            await bus.publish(noise(500))
        await tidy(bus)
        assert size_of(machine.path.parent) > LIMIT
    await tidy(bus)
    assert size_of(machine.path.parent) <= LIMIT


async def test_a_lower_limit_shrinks_the_file(machine, bus):
    await bus.publish(noise(30_000))
    await bus.set_limits(Limits(max_bytes=LIMIT))
    await tidy(bus)
    assert size_of(machine.path.parent) <= LIMIT


async def test_state_beyond_the_limit_is_kept_and_messages_still_flow(bus):
    await bus.set_limits(Limits(max_bytes=LIMIT))
    await bus.publish([Outgoing("state", b"%d" % key, os.urandom(MIB)) for key in range(17)])
    await bus.publish(noise(2000))
    assert len(await snapshot(bus, "state")) == 17
    assert len(await read_all(bus, "log")) == 2000


async def test_a_full_disk_drops_what_has_been_read_and_goes_on(cramped):
    for end in range(200, 40_001, 200):
        await cramped.publish([*noise(200), read_up_to(end)])
    (first,) = await cramped.beginnings("log")
    assert 0 < first < 32_000
    assert await dropped(cramped) == {"DiskFull": (first, 0)}


async def test_a_disk_full_of_unread_records_refuses_input_until_they_are_read(cramped, disk):
    count = await fill(cramped)
    take_the_rest(disk)
    assert len(await read_all(cramped, "log")) == count

    # As a Route does: each commit stores outputs, which a Destination then reads.
    await cramped.ensure([Stream("out", 1)])
    await cramped.set_consumers([CONSUMER, CONSUMER._replace(stream="out", key=b"written")])
    claim = await cramped.claim("shard")
    for end in range(100, count + 1, 100):
        await claim.commit([*noise(100, "out"), read_up_to(end)])
        await claim.commit([read_up_to(end)._replace(key=b"written")])
    await cramped.publish(noise(100))
    assert (await dropped(cramped))["DiskFull"].unread == 0


@pytest.mark.parametrize("restarts", [False, True])
async def test_retention_frees_a_disk_with_no_byte_left(machine, disk, restarts):
    bus = SqliteBus(disk / "bus.sqlite")
    await bus.ensure(STREAMS)
    await bus.set_consumers([CONSUMER])
    for _ in range(35):
        await bus.publish(noise(100))
    machine.pass_time(61_000)
    await bus.publish(noise(100))
    if restarts:
        await bus.aclose()
    take_the_rest(disk)
    assert shutil.disk_usage(disk).free == 0
    machine.pass_time(8 * DAY)
    async with aclosing(SqliteBus(disk / "bus.sqlite") if restarts else bus) as bus:
        await bus.publish(noise(1000))
        assert len(await read_all(bus, "log")) == 1000
        assert await dropped(bus) == {"Retention": (3600, 3600)}


async def test_a_small_bus_keeps_its_records_when_something_else_fills_the_disk(cramped, disk):
    await cramped.publish([*noise(1000), read_up_to(1000)])
    take_the_rest(disk)
    count = await fill(cramped)
    (disk / "filler").unlink()
    await cramped.publish(noise(1))
    assert len(await read_all(cramped, "log")) == 1001 + count
