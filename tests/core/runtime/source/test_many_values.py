"""Offering values together gives the records and the status that one at a time does."""

import json
import math
import random
from datetime import UTC, datetime, timedelta, timezone

from headrace import GoodValue, Sample, Signal
from headrace.bus import streams
from headrace.bus.records import NUMBER
from headrace.messages.limits import MAX_MESSAGE_BYTES
from headrace.runtime.source import uplink
from support.inprocess_source import serving_source
from support.manifests import resource
from support.site import read_all

MQTT = {"endpoint": "mqtt://127.0.0.1", "topics": ["#"]}
SIGNALS = [Signal(name, name, name, "test") for name in ("a", "温度", "%b|")]
OVERSIZE = Signal("big", "big", "big", "test", {"node": "x" * MAX_MESSAGE_BYTES})
NUMBERS = [0, -1.5, True, 2**64 - 1, -(2**63), 1e308]
OTHERS = [math.nan, -math.inf, None, "text", [1, math.nan], json.loads("[" * 70 + "]" * 70)]
READ_AT = datetime(2026, 3, 1, 13, tzinfo=timezone(timedelta(hours=1)))
TIMES = [None, READ_AT, datetime(2026, 3, 1, 11, 0, 0, 1500, tzinfo=UTC)]


def one_at_a_time(feed, values):
    for signal, value, source_time in values:
        feed.offer(signal, [Sample(value, source_time=source_time, server_time=READ_AT)])


def together(feed, values):
    feed.offer_values(values, READ_AT)


def comparable(record):
    message = json.loads(record.value)
    header = message.pop("header")
    assert header["uuid"] == header["correlation_id"]
    return record.key, message


async def test_both_ways_give_the_same(embedded_site, feeds):
    site = embedded_site
    await site.apply(resource("Source", "line", mqtt=MQTT))
    draw = random.Random(1)
    drawn = draw.choices(NUMBERS, k=600) + draw.choices(NUMBERS + OTHERS, k=100)
    values = [GoodValue(draw.choice(SIGNALS), value, draw.choice(TIMES)) for value in drawn]
    values += [GoodValue(OVERSIZE, 1), GoodValue(SIGNALS[0], math.nan), GoodValue(SIGNALS[1], 1)]
    statuses = []
    for offer in (one_at_a_time, together):
        async with serving_source(site, "line") as source:
            feed = await feeds.get()
            offer(feed, values)
            status = await source.until(lambda now: now.counts.get("in") == len(values))
            summary = feed.health.summary(0, is_connected=True)
            statuses.append((status.activity.counts["deadLetters"], summary))
    assert statuses[0] == statuses[1]
    found = {}
    for stream in (streams.BUS, streams.DEAD_LETTERS):
        records = [it for it in await read_all(site.bus, stream) if b"/data/" in it.key]
        half = len(records) // 2
        assert list(map(comparable, records[:half])) == list(map(comparable, records[half:]))
        found[stream] = records
    assert len(found[streams.BUS]) + len(found[streams.DEAD_LETTERS]) == 2 * len(values)
    assert any(record.key.endswith(b"/big") for record in found[streams.DEAD_LETTERS])
    ids = {json.loads(record.value)["header"]["uuid"] for record in found[streams.BUS]}
    numbers = {dict(record.headers)[NUMBER] for record in found[streams.BUS]}
    assert len(ids) == len(numbers) == len(found[streams.BUS])


async def test_a_value_that_waits_for_room_is_not_overtaken(embedded_site, feeds, monkeypatch):
    await embedded_site.apply(resource("Source", "line", mqtt=MQTT))
    async with serving_source(embedded_site, "line"):
        feed = await feeds.get()
        with monkeypatch.context() as full:
            full.setattr(uplink, "MAX_MEMORY_BYTES", 0)
            feed.offer_values([GoodValue(SIGNALS[0], 1)])
        feed.offer_values([GoodValue(SIGNALS[0], 2)])
    records = await read_all(embedded_site.bus, streams.BUS)
    bodies = [json.loads(it.value)["body"] for it in records if b"/data/" in it.key]
    assert [body["samples"][0]["value"] for body in bodies] == [1, 2]
