"""A sample given to the outbox is published or counted."""

import pytest

from headrace.connectors import outbox as outbox_module
from headrace.connectors.adapter import Sample, Signal
from headrace.connectors.outbox import Outbox
from support.feed import RecordingFeed

A, B = (Signal(name, name, name, "test") for name in "AB")
HOUR_MS = 3_600_000


async def test_open_batches_are_sent_before_an_error_is_raised():
    feed = RecordingFeed()
    with pytest.raises(ConnectionError):
        async with Outbox(feed, HOUR_MS) as outbox:
            for signal, value in ((A, 1), (B, 2), (A, 3)):
                outbox.add(signal, Sample(value))
            raise ConnectionError("gone")
    assert feed.messages == [("A", [1, 3]), ("B", [2])]


async def test_a_batch_stays_below_the_message_limit():
    feed, values = RecordingFeed(), [letter * 200_000 for letter in "abcde"]
    async with Outbox(feed, HOUR_MS) as outbox:
        for value in values:
            outbox.add(A, Sample(value))
    assert feed.messages == [("A", values[:2]), ("A", values[2:4]), ("A", values[4:])]


async def test_a_full_outbox_drops_the_oldest_and_counts_them(monkeypatch):
    monkeypatch.setattr(outbox_module, "MAX_WAITING_BYTES", 800)
    feed = RecordingFeed()
    async with Outbox(feed, 0) as outbox:
        for value in range(10):
            outbox.add(A, Sample(value))
    assert feed.values("A") == [7, 8, 9]
    assert sum(count for count, _ in feed.losses) == 7


async def test_what_a_blocked_bus_leaves_at_a_stop_is_counted(monkeypatch):
    monkeypatch.setattr(outbox_module, "_PARTING_SECONDS", 0)
    feed = RecordingFeed()
    feed.accepting.clear()
    async with Outbox(feed, 0) as outbox:
        outbox.add(A, Sample(1))
        outbox.add(B, Sample(2))
    assert feed.losses == [(2, "the adapter stopped before the bus took them")]
