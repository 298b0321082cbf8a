"""What a Source says of its signals, its link and its spool."""

import os
from datetime import datetime

import pytest

from headrace import GoodValue, Sample, Signal
from headrace.runtime.source import uplink
from headrace.runtime.source.signal_health import SignalHealth
from support.faulty_bus import inject_faults
from support.inprocess_source import serving_source
from support.manifests import resource
from support.waiting import until

SIGNALS = [Signal(f"id{n}", f"S{n}", f"S{n}", "test") for n in range(9)]
MODBUS = {
    "host": "127.0.0.1",
    "pollGroups": [{"signals": [{"name": "A", "table": "coil", "address": 0}]}],
}


def test_signals_are_good_bad_or_stale_and_the_first_few_are_named():
    health = SignalHealth(stale_seconds=30)
    health.expect(SIGNALS, now=0)
    health.heard(SIGNALS[0], None, now=20)
    health.heard(SIGNALS[1], None, now=5)
    health.heard(SIGNALS[2], Sample(1, "UNCERTAIN", "drifting").fault, now=20)
    health.heard(SIGNALS[3], Sample(float("nan")).fault, now=20)
    health.failing("S3", "shorted")
    health.failing("ns=2;s=Gone", "BadNodeIdUnknown")
    silent = "no reading for over 30 s"
    causes = {"S3": "shorted", "ns=2;s=Gone": "BadNodeIdUnknown", "S2": "drifting"}
    assert health.summary(40, is_connected=True) == (
        {"good": 1, "bad": 3, "stale": 6},
        causes | {"S1": silent, "S4": silent},
    )
    assert health.summary(40, is_connected=False) == ({"good": 0, "bad": 3, "stale": 7}, causes)
    health.restart()
    health.heard(SIGNALS[2], None, now=41)
    assert health.summary(41, is_connected=True) == ({"good": 1, "bad": 0, "stale": 0}, {})


async def test_an_alarm_is_raised_once_and_cleared_also_after_a_restart(embedded_site, feeds):
    await embedded_site.apply(resource("Source", "meter", modbus=MODBUS))
    async with serving_source(embedded_site, "meter"):
        feed = await feeds.get()
        feed.connected("polling")
        feed.disconnected("refused")
        feed.disconnected("timed out")
    async with serving_source(embedded_site, "meter") as source:
        feed = await feeds.get()
        feed.connected("polling again")
    events = await source.bodies("ecv1/meter/modbus-adapter/meter/evt/critical/connection")
    assert [
        (each["severity"], each["alarm"], each["active"], each["message"]) for each in events
    ] == [
        ("critical", True, True, "refused"),
        ("critical", True, False, "polling again"),
    ]


async def test_a_full_spool_is_reported_and_its_losses_outlast_a_restart(embedded_site, feeds):
    site = embedded_site
    faults = inject_faults(site)
    await site.apply(resource("Source", "meter", modbus=MODBUS, spool={"maxSize": "64Ki"}))
    async with serving_source(site, "meter") as source:
        feed = await feeds.get()
        feed.connected("polling")
        with faults.failing("publish", message="the bus is away"):
            for _ in range(600):
                feed.offer(SIGNALS[0], [Sample(os.urandom(100).hex())])
            status = await site.becomes("Source/meter", "SpoolFull")
            assert (
                status.ready.message == "the spool is full (raise spool.maxSize): the bus is away"
            )
            assert 0 < status.activity.spool["bytes"] <= status.activity.spool["maxBytes"] == 65_536
            for value in range(5):
                feed.offer(SIGNALS[0], [Sample(value)])
            feed.offer_values([GoodValue(SIGNALS[0], value) for value in range(5, 11)])
        await source.until(lambda now: now.counts.get("out") == 602 and not now.spool)
        [gap] = await source.gaps()
        assert gap["reason"] == "SpoolFull"
        await site.becomes("Source/meter", "Running")
    async with serving_source(site, "meter") as source:
        await source.until(lambda now: now.counts == {"out": 0, "lost": 10})


async def test_full_memory_is_not_blamed_on_the_size_of_the_spool(
    embedded_site, feeds, monkeypatch
):
    await embedded_site.apply(resource("Source", "meter", modbus=MODBUS))
    monkeypatch.setattr(uplink, "MAX_MEMORY_BYTES", 0)
    async with serving_source(embedded_site, "meter"):
        status = await embedded_site.becomes("Source/meter", "SpoolFull")
    assert status.ready.message == "readings come faster than they can be stored"


@pytest.mark.parametrize("is_together", [False, True])
async def test_a_time_without_a_zone_is_reported(embedded_site, feeds, is_together):
    await embedded_site.apply(resource("Source", "meter", modbus=MODBUS))
    value = GoodValue(SIGNALS[0], 1, datetime.fromisoformat("2026-03-01T12:00"))
    async with serving_source(embedded_site, "meter") as source:
        feed = await feeds.get()
        if is_together:
            feed.offer_values([value])
        else:
            feed.offer(value.signal, [value.as_sample()])
        status = await source.until(lambda now: now.limits)
    assert "taken as this machine's local time" in status.activity.limits["times"]


async def test_a_second_adapter_stands_by_until_the_first_has_stopped(embedded_site, feeds, caplog):
    caplog.set_level("INFO")
    await embedded_site.apply(resource("Source", "meter", modbus=MODBUS))
    first = serving_source(embedded_site, "meter")
    await first.__aenter__()
    await feeds.get()
    async with serving_source(embedded_site, "meter"):
        await until(lambda: "standing by" in caplog.text)
        assert feeds.empty()
        await first.__aexit__(None, None, None)
        await feeds.get()


async def test_a_retired_signal_leaves_status_and_returns_on_the_same_topic(embedded_site, feeds):
    await embedded_site.apply(resource("Source", "meter", modbus=MODBUS))
    retired, kept = SIGNALS[:2]
    async with serving_source(embedded_site, "meter") as source:
        feed = await feeds.get()
        feed.connected("polling")
        feed.offer(retired, [Sample(None, "BAD")])
        feed.failing(retired.name, "deleted")
        feed.offer(kept, [Sample(1)])
        await source.until(lambda now: now.signals == {"good": 1, "bad": 1, "stale": 0})
        feed.retire(retired)
        status = await source.until(lambda now: now.signals == {"good": 1, "bad": 0, "stale": 0})
        assert status.activity.failing == {}
        feed.offer(Signal("another", "Another", retired.path, "test"), [Sample(2)])
        feed.offer(retired, [Sample(3)])
    bodies = await source.bodies("ecv1/meter/modbus-adapter/meter/data/S0")
    assert [body["samples"][0]["value"] for body in bodies] == [None, 3]


def test_a_nan_within_a_value_is_a_fault():
    assert Sample({"phases": [230.0, float("nan")]}).fault == "not finite"
    assert Sample({"phases": [230.0, None]}).fault is None
