"""Consumers: one that reads records, and one that only takes part in a group."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from headrace.bus.kafka import clients
from headrace.bus.protocol import BusError, Gap, Record

_SILENCE_SECONDS = 10


class KafkaReader:
    def __init__(self, consumer: Any, topic: str, positions: Mapping[int, int]) -> None:
        self.positions = dict(positions)
        self._consumer = consumer
        self._partitions = {number: TopicPartition(topic, number) for number in positions}
        self._last_answer, self._answered_at = 0, time.monotonic()
        consumer.assign(list(self._partitions.values()))
        for number, offset in positions.items():
            consumer.seek(self._partitions[number], offset)

    @classmethod
    async def open(
        cls, options: dict[str, Any], topic: str, positions: Mapping[int, int]
    ) -> "KafkaReader":
        consumer = AIOKafkaConsumer(
            **options,
            enable_auto_commit=False,
            isolation_level="read_committed",
            auto_offset_reset="none",
            # A broker has one fetch at a time, so waiting on a quiet partition delays the others.
            fetch_max_wait_ms=500 if len(positions) == 1 else 50,
        )
        return cls(await clients.started(consumer), topic, positions)

    async def read(
        self, wait: float, partitions: Collection[int] | None = None
    ) -> Mapping[int, Sequence[Record]]:
        numbers = self.positions if partitions is None else partitions
        wanted = [self._partitions[number] for number in numbers]
        async with clients.translated("reading", clients.DEADLINE_SECONDS + wait):
            try:
                found = await self._consumer.getmany(*wanted, timeout_ms=wait * 1000)
            except OffsetOutOfRangeError as error:
                raise await self._resume(*error.args[0].popitem()) from None
            for each in wanted:
                self.positions[each.partition] = await self._consumer.position(each)
        self._require_answers(bool(found))
        return {each.partition: records for each, records in found.items()}

    def lag(self, partition: int) -> int:
        end = self._consumer.highwater(self._partitions[partition]) or 0
        return max(0, end - self.positions[partition])

    async def aclose(self) -> None:
        await clients.stop(self._consumer)

    async def _resume(self, partition: TopicPartition, wanted: int) -> Gap:
        first = (await self._consumer.beginning_offsets([partition]))[partition]
        self._consumer.seek(partition, first)
        self.positions[partition.partition] = first
        return Gap(partition.partition, wanted, first)

    def _require_answers(self, has_records: bool) -> None:
        """To aiokafka's caller, a broker that is away looks just like a quiet partition."""
        answer = max(self._consumer.last_poll_timestamp(p) or 0 for p in self._partitions.values())
        if has_records or answer != self._last_answer:
            self._last_answer, self._answered_at = answer, time.monotonic()
        elif time.monotonic() - self._answered_at > _SILENCE_SECONDS:
            raise BusError(f"Kafka has not answered for {_SILENCE_SECONDS} s")


class KafkaMembership(ConsumerRebalanceListener):  # type: ignore[misc]
    """The listener only takes note: it runs without heartbeats, and its errors are swallowed."""

    def __init__(self, options: dict[str, Any], group: str, topic: str, session_ms: int) -> None:
        self._shards: frozenset[int] = frozenset()
        self._asked = False
        self.consumer = AIOKafkaConsumer(
            **options | {"request_timeout_ms": session_ms + options["request_timeout_ms"]},
            group_id=group,
            enable_auto_commit=False,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
        )
        self.consumer.subscribe([topic], listener=self)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Shards run on through a rebalance. One that moves is fenced by its new owner."""

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._shards = frozenset(each.partition for each in assigned)
        self.consumer.pause(*assigned)

    async def shards(self) -> frozenset[int]:
        async with clients.translated("sharing out shards", 3 * clients.DEADLINE_SECONDS):
            await self.consumer.getmany(timeout_ms=200 if self._asked else 0)
        self._asked = True
        return self._shards

    async def aclose(self) -> None:
        await clients.stop(self.consumer)
