"""Samples become messages, one by one or in batches."""

import json
import math
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest

from headrace import Batcher, GoodValue, Sample, Signal
from headrace.resources.source import SourceSpec
from headrace.runtime.source.encoder import SignalEncoder
from support.feed import RecordingFeed

A, B = (Signal(name, name, name, "test") for name in "AB")
HOUR_MS = 3_600_000


async def test_open_batches_are_sent_before_an_error_is_raised():
    feed = RecordingFeed()
    with pytest.raises(ConnectionError), closing(Batcher(feed, HOUR_MS)) as batcher:
        for signal, value in ((A, 1), (B, 2), (A, 3)):
            batcher.add(signal, Sample(value))
        raise ConnectionError("gone")
    assert feed.messages == [("A", [1, 3]), ("B", [2])]


@pytest.mark.parametrize(
    ("batch_ms", "messages"),
    [(0, [("A", [1]), ("B", [2]), ("A", [3])]), (HOUR_MS, [("A", [1, 3]), ("B", [2])])],
)
async def test_values_that_are_added_together_keep_their_times(batch_ms, messages):
    feed = RecordingFeed()
    made, read = (datetime(2026, 3, 1, hour, tzinfo=UTC) for hour in (1, 2))
    with closing(Batcher(feed, batch_ms)) as batcher:
        batcher.add_values([GoodValue(A, 1), GoodValue(B, 2, made), GoodValue(A, 3)], read)
    assert feed.messages == messages
    assert feed.samples["B"] == [Sample(2, source_time=made, server_time=read)]


async def test_a_batch_stays_below_the_message_limit():
    feed, values = RecordingFeed(), [letter * 200_000 for letter in "abcde"]
    with closing(Batcher(feed, HOUR_MS)) as batcher:
        for value in values:
            batcher.add(A, Sample(value))
    assert feed.messages == [("A", values[:2]), ("A", values[2:4]), ("A", values[4:])]


async def test_retiring_a_signal_sends_its_open_batch_and_no_other():
    feed = RecordingFeed()
    with closing(Batcher(feed, HOUR_MS)) as batcher:
        batcher.add(A, Sample(1))
        batcher.add(B, Sample(2))
        batcher.retire(A)
        assert (feed.messages, feed.retired) == ([("A", [1])], [A])
    assert feed.messages == [("A", [1]), ("B", [2])]


async def test_a_batch_that_cannot_be_sent_is_counted_and_costs_no_other():
    class RefusingFeed(RecordingFeed):
        def offer(self, signal, samples):
            if signal is A:
                raise TypeError("not JSON")
            super().offer(signal, samples)

    feed = RefusingFeed()
    with closing(Batcher(feed, HOUR_MS)) as batcher:
        for signal, value in ((A, 1), (A, 2), (B, 3)):
            batcher.add(signal, Sample(value))
    assert feed.messages == [("B", [3])]
    assert feed.losses == [(2, "a batch of A cannot be published: TypeError('not JSON')")]


def updates(**spec):
    return SignalEncoder("line", SourceSpec.model_validate({"plugin": {"name": "x"}, **spec}))


def test_an_envelope_holds_any_text_and_gives_its_times_in_utc():
    signal, source = Signal('%b"温', "[]}}%s", "a/b", "tcp://x"), updates(tags={"%b": "50%"})
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    local = datetime(2026, 3, 1, 13, 0, 0, 1500, tzinfo=timezone(timedelta(hours=1)))
    samples = [Sample("%b", source_time=local, server_time=noon, received_time=noon)]
    first, second = (json.loads(source.message(signal, samples, 1500).payload) for _ in "12")
    name = first["header"]["uuid"]
    assert first["header"] == {
        "name": "SouthboundSignalUpdate",
        "version": "1.0",
        "timestamp": "1970-01-01T00:00:01.500000Z",
        "timestamp_ms": 1500,
        "uuid": str(uuid.UUID(name)),
        "correlation_id": name,
    }
    assert second["header"]["uuid"] != name
    assert first["tags"] == {"%b": "50%"}
    assert first["body"] == {
        "device": {"adapter": "x", "instance": "line", "endpoint": "tcp://x"},
        "signal": {"id": '%b"温', "name": "[]}}%s", "address": {}},
        "samples": [
            {
                "value": "%b",
                "quality": "GOOD",
                "qualityRaw": "unspecified",
                "sourceTs": "2026-03-01T12:00:00.001500Z",
                "serverTs": "2026-03-01T12:00:00Z",
            }
        ],
    }


def test_a_signal_keeps_its_topic_when_its_id_changes():
    source = updates()
    before, after = (Signal(f"ns={n};s=Oil", "Oil", "Oil", "", lasting_id="oil") for n in (2, 3))
    messages = [source.message(each, [Sample(1)], 0) for each in (before, after)]
    assert {each.topic for each in messages} == {"ecv1/line/x-adapter/line/data/Oil"}
    assert json.loads(messages[1].payload)["body"]["signal"]["id"] == "ns=3;s=Oil"


@pytest.mark.parametrize(
    ("value", "published"),
    [
        (math.nan, None),
        ([1, math.inf], [1, None]),
        ({"x": 1, "y": [math.nan]}, {"x": 1, "y": [None]}),
    ],
)
def test_a_number_that_is_not_finite_is_null_and_makes_its_sample_bad(value, published):
    message = updates().message(A, [Sample(value)], 1500)
    (sample,) = json.loads(message.payload)["body"]["samples"]
    assert (sample["value"], sample["quality"]) == (published, "BAD")
