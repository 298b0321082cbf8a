"""What only Kafka can get wrong."""

import os
import socket
from contextlib import ExitStack, aclosing

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from headrace.bus import catch_up, streams
from headrace.bus.connect import open_bus
from headrace.bus.kafka import writing
from headrace.bus.protocol import Bookmark, BusError, Outgoing, Progress, Stream, Truncated
from headrace.errors import SetupError
from headrace.messages.envelope import now_ms
from headrace.messages.limits import MIB
from support.engine import reading
from support.inprocess import send
from support.manifests import T0, file_destination, route, update
from support.site import read_all
from support.waiting import until


@pytest.fixture
async def site(open_site, kafka_address):
    async with open_site(kafka_address) as opened:
        await opened.bus.ensure([Stream("log", 3), Stream("state", 1, compacted=True)])
        yield opened


@pytest.fixture
async def admin(kafka_servers):
    client = AIOKafkaAdminClient(bootstrap_servers=kafka_servers)
    await client.start()
    yield client
    await client.close()


async def test_a_claim_undoes_the_transaction_that_a_dead_owner_left_open(site, kafka_servers):
    prefix = site.bus.name
    dead = AIOKafkaProducer(bootstrap_servers=kafka_servers, transactional_id=f"{prefix}.shard")
    async with dead:
        async with dead.transaction():
            await dead.send_and_wait(f"{prefix}.state", b"committed", b"k")
        await dead.begin_transaction()
        await dead.send_and_wait(f"{prefix}.state", b"unfinished", b"k")
        async with aclosing(await site.bus.claim("shard")):
            assert await streams.snapshot(site.bus, "state") == {b"k": b"committed"}


async def test_a_reader_says_when_an_open_transaction_blocks_it(site, kafka_servers):
    topic = f"{site.bus.name}.log"
    other = AIOKafkaProducer(bootstrap_servers=kafka_servers, transactional_id=f"other-{topic}")
    async with other, aclosing(await site.bus.reader("log", {0: 0})) as reader:

        async def blockage():
            assert not await reader.read(0.1)
            return reader.blockage(0)

        async with other.transaction():
            await other.send_and_wait(topic, b"open", b"k", partition=0)
            assert f"{topic}-0 at offset 0" in (await until(blockage)).cause
            assert reader.lag(0) == 1
        await until(lambda: reader.read(0.1))
        assert reader.blockage(0) is None


async def test_a_wait_for_the_end_of_a_stream_fails_with_its_cause(
    site, kafka_servers, monkeypatch
):
    monkeypatch.setattr(catch_up, "STALL_SECONDS", 3)
    monkeypatch.setattr(catch_up, "_ORDINARY_COMMIT_SECONDS", 0)
    topic = f"{site.bus.name}.state"
    other = AIOKafkaProducer(bootstrap_servers=kafka_servers, transactional_id=f"other-{topic}")
    async with other, other.transaction():
        await other.send_and_wait(topic, b"open", b"k")
        with pytest.raises(BusError, match=f"open transaction blocks {topic}-0 at offset 0"):
            await streams.snapshot(site.bus, "state")


async def test_addresses_that_accept_but_never_respond_are_passed_over(site, kafka_servers):
    with ExitStack() as stack:
        silent = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(5)]
        servers = [kafka_servers, *(f"127.0.0.1:{server.getsockname()[1]}" for server in silent)]
        address = f"kafka://{','.join(servers)}?prefix={site.bus.name}"
        async with aclosing(open_bus(address, site.folder)) as bus:
            async with aclosing(await bus.claim("shard")) as claim:
                await claim.commit([Outgoing("state", b"k", b"v")])
            assert await streams.snapshot(bus, "state") == {b"k": b"v"}


async def test_a_new_reader_spends_none_of_its_time_for_outages(site, monkeypatch):
    monkeypatch.setattr("headrace.bus.kafka.reading._LEADER_WAIT_SECONDS", -1)
    await site.bus.publish([Outgoing("log", b"k", b"first", (), 0)])
    async with aclosing(await site.bus.reader("log", {0: 0})) as reader:
        found = await until(lambda: reader.read(0.1))
    assert [record.value for record in found[0]] == [b"first"]


async def test_a_leader_with_an_older_epoch_and_nothing_new_does_not_rewind_a_reader(site):
    await site.bus.publish([Outgoing("log", b"k", b"seen", (), 0)])
    bookmark = Bookmark(position=5, epoch=7, log_ms=now_ms())
    async with aclosing(await site.bus.reader("log", {0: 5}, {0: bookmark})) as reader:
        assert not await reader.read(1)
        assert reader.positions == {0: 5}
        # Only a real leader can append, so this shows that the log has been replaced.
        await site.bus.publish([Outgoing("log", b"k", b"new", (), 0)])
        with pytest.raises(Truncated, match="resumes at 1"):
            await until(lambda: reader.read(0.1))


async def test_a_batch_that_the_broker_refuses_fails_the_whole_commit(site):
    async with aclosing(await site.bus.claim("shard")) as claim:
        with pytest.raises(BusError, match="TooLarge"):
            await claim.commit(
                [Outgoing("log", b"a", b"ok"), Outgoing("state", b"b", os.urandom(5 * MIB))]
            )
    async with aclosing(await site.bus.claim("shard")):
        assert await read_all(site.bus, "log") == []


async def test_positions_are_mirrored_for_lag_tools(site, admin):
    async with aclosing(await site.bus.claim("shard")) as claim:
        await claim.commit([Outgoing("state", b"k", b"v")], Progress("group", "log", {2: 17}))
    # The broker answers a commit before it shows the transaction's offsets.
    offsets = await until(lambda: admin.list_consumer_group_offsets(f"{site.bus.name}.group"))
    assert {each.partition: found.offset for each, found in offsets.items()} == {2: 17}


async def test_producers_are_replaced_before_their_sequence_numbers_wrap(site, monkeypatch):
    monkeypatch.setattr(writing, "MAX_RECORDS_PER_PRODUCER", 2)
    records = [Outgoing("log", b"k", b"v")] * 2
    for _ in range(2):
        await site.bus.publish(records)
    async with aclosing(await site.bus.claim("shard")) as claim:
        await claim.commit(records)
        with pytest.raises(BusError, match="replaced"):
            await claim.commit(records)
    assert len(await read_all(site.bus, "log")) == 6


async def test_a_bare_record_shares_its_partition_with_ours_and_is_routed(site, kafka_servers):
    await site.apply(route(to="out"), file_destination("out", "unused"))
    site.start("serve", "processor")
    await site.publish(("plant/oven", T0, update(1)))
    async with AIOKafkaProducer(bootstrap_servers=kafka_servers) as other:
        await other.send_and_wait(f"{site.bus.name}.bus", b"21.5", b"plant/oven")
    assert await site.delivered("out", 2) == [update(1)["body"], 21.5]


async def expire_all(site, admin, stream):
    """Returns how many records that was."""
    ends, topic = await site.bus.ends(stream), f"{site.bus.name}.{stream}"
    await admin.delete_records(
        {TopicPartition(topic, p): RecordsToDelete(e) for p, e in enumerate(ends)}
    )
    return sum(ends)


async def test_a_writer_counts_what_retention_took_and_goes_on(site, admin):
    await site.apply(file_destination("out", site.folder / "archive", rollEverySecs=1))
    await send(site, *[reading(n) for n in range(5)])
    assert await expire_all(site, admin, streams.destination("out")) == 5
    await send(site, reading(5))
    site.start("serve", "destination", "out")

    await site.counts_up_to("Destination/out", "out", 1)
    await site.counts_up_to("Destination/out", "lost", 5)


async def test_records_lost_to_retention_are_counted_and_expired_markers_still_apply(site, admin):
    await site.apply(route("raw", to=None))
    await site.publish(*[("t", T0, update(n)) for n in range(5)])
    expired = await expire_all(site, admin, streams.BUS)
    await site.publish(("t", T0, update(5)))
    site.start("serve", "processor")

    await site.counts_up_to("Route/raw", "out", 1)
    await site.counts_up_to("Bus", "lost", expired)
    assert await site.count("Route/raw", "in") == 1


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("localhost:9092", "must look like kafka://"),
        ("kafka://me:hunter2@localhost:9092", "keep credentials out"),
        ("kafka://localhost:9092?partitons=3", "partitons"),
        ("kafka://localhost:9092?partitions=0", "partitions"),
        ("kafka://localhost:9092?sasl=PLAIN", "HEADRACE_KAFKA_USERNAME"),
    ],
)
def test_a_wrong_address_names_its_fault(address, cause, tmp_path):
    with pytest.raises(SetupError, match=cause) as raised:
        open_bus(address, tmp_path)
    assert "hunter2" not in str(raised.value)
