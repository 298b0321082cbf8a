"""Reads committed records with aiokafka's client and parser, but not its consumer.

The consumer wraps each record in Python, which costs as much as all the rest of a Route. It also
makes an unreachable broker look like an idle partition, and does not detect truncation.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, LeaderNotAvailableError, OffsetOutOfRangeError

from headrace.bus.kafka import clients, queries, requests
from headrace.bus.kafka.blockages import Blockages
from headrace.bus.kafka.fetched import TAKE_BYTES, Fetched, Trail
from headrace.bus.kafka.requests import EARLIEST, LATEST, NO_EPOCH
from headrace.bus.protocol import Blockage, Bookmark, Gap, Record, Truncated
from headrace.connectors.kafka import stop_client
from headrace.connectors.kafka_failover import FailoverClient

_UNREACHABLE_SECONDS = 8
# While other brokers respond, wait for a new leader. Kafka takes 9 s to notice a dead one.
_LEADER_WAIT_SECONDS = 20
_RETRY_SECONDS = 0.1


class KafkaReader:
    """Implements `Reader` with one fetch in flight for each partition leader."""

    def __init__(
        self,
        client: FailoverClient,
        topic: str,
        positions: Mapping[int, int],
        bookmarks: Mapping[int, Bookmark],
        blockages: Blockages,
        *,
        small_steps: bool = False,
    ) -> None:
        """With `small_steps`, records are still in the CPU's cache when they are handled."""
        self._fetch_bytes = requests.FETCH_BYTES // (2 if small_steps else 1)
        self._take_bytes = TAKE_BYTES // (4 if small_steps else 1)
        self.positions = dict(positions)
        self._client = client
        self._topic = topic
        self._blockages = blockages
        self._ends = dict(positions)
        self._trails = {partition: Trail() for partition in positions}
        for partition, bookmark in bookmarks.items():
            if bookmark.position == positions.get(partition):
                self._trails[partition] = Trail(bookmark)
        self._fetched: dict[int, Fetched] = {}
        self._fetches: dict[asyncio.Task[None], tuple[int | None, list[int]]] = {}
        self._failing_since: dict[int, float] = {}
        # Partitions whose log lacks the position, with the last epoch that it shares and its end.
        self._misplaced: dict[int, tuple[int, int] | None] = {}

    @staticmethod
    async def start_client(options: dict[str, Any], topic: str) -> FailoverClient:
        client = FailoverClient(**options | {"request_timeout_ms": 1000 * _UNREACHABLE_SECONDS})

        async def start() -> None:
            await client.bootstrap()
            # Without the topic's leaders, the first fetch would count as the start of an outage.
            await client.add_topic(topic)

        await clients.started(client, start=start)
        return client

    async def read(
        self, wait: float, partitions: Collection[int] | None = None
    ) -> Mapping[int, Sequence[Record]]:
        wanted = self.positions.keys() if partitions is None else partitions
        deadline = time.monotonic() + wait
        # Yield, so that heartbeats and other shards run even while records keep arriving.
        await asyncio.sleep(0)
        async with clients.translated("reading", None):
            while True:
                self._finish_fetches()
                while self._misplaced:
                    await self._resume(next(iter(self._misplaced)))
                found = {
                    partition: self._unpack(partition)
                    for partition in wanted
                    if partition in self._fetched
                }
                self._start_fetches()
                remaining = deadline - time.monotonic()
                if found or remaining <= 0:
                    return {partition: records for partition, records in found.items() if records}
                if not self._fetches:
                    await asyncio.sleep(remaining)
                    continue
                await asyncio.wait(
                    self._fetches, timeout=remaining, return_when=asyncio.FIRST_COMPLETED
                )

    def lag(self, partition: int) -> int:
        return max(0, self._ends[partition] - self.positions[partition])

    def blockage(self, partition: int) -> Blockage | None:
        return self._blockages.at(partition, self.positions[partition])

    def bookmark(self, partition: int, position: int) -> Bookmark | None:
        return self._trails[partition].bookmark(position)

    async def aclose(self) -> None:
        for task in self._fetches:
            task.cancel()
        await self._blockages.aclose()
        await stop_client(self._client)
        await asyncio.gather(*self._fetches, return_exceptions=True)

    def _start_fetches(self) -> None:
        busy = {leader for leader, _ in self._fetches.values()}
        in_flight = {
            partition for _, partitions in self._fetches.values() for partition in partitions
        }
        by_leader: defaultdict[int | None, list[int]] = defaultdict(list)
        for partition in (
            self.positions.keys() - self._fetched.keys() - in_flight - self._misplaced.keys()
        ):
            leader = self._client.cluster.leader_for_partition(
                TopicPartition(self._topic, partition)
            )
            by_leader[leader].append(partition)
        for leader in by_leader.keys() - busy:
            task = asyncio.create_task(self._fetch(leader, by_leader[leader]))
            self._fetches[task] = leader, by_leader[leader]

    def _finish_fetches(self) -> None:
        for task in [fetch for fetch in self._fetches if fetch.done()]:
            del self._fetches[task]
            task.result()

    async def _fetch(self, leader: int | None, partitions: list[int]) -> None:
        started = time.monotonic()
        wanted = [
            (partition, self.positions[partition], self._last_epoch(partition))
            for partition in partitions
        ]
        # Only one fetch is in flight per broker, so a long poll on some partitions delays the rest.
        wait_ms = 2000 if len(partitions) == len(self.positions) else 50
        try:
            if leader is None or leader < 0:
                raise LeaderNotAvailableError(f"{self._topic}-{partitions[0]} has no leader")
            request = requests.fetch(self._topic, wanted, wait_ms, size=self._fetch_bytes)
            response = await self._client.send(leader, request)
            for _, partition_responses in response.topics:
                for partition_response in partition_responses:
                    self._store_response(*partition_response)
        except KafkaError as error:
            since = min(
                self._failing_since.setdefault(partition, started) for partition in partitions
            )
            if not error.retriable or time.monotonic() - since > self._retry_seconds:
                raise
            self._client.force_metadata_update()
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            for partition in partitions:
                self._failing_since.pop(partition, None)

    @property
    def _retry_seconds(self) -> float:
        metadata_age = asyncio.get_running_loop().time() - self._client.metadata_at
        is_reachable = metadata_age < _UNREACHABLE_SECONDS / 2
        return _LEADER_WAIT_SECONDS if is_reachable else _UNREACHABLE_SECONDS

    def _last_epoch(self, partition: int) -> int:
        bookmark = self.bookmark(partition, self.positions[partition])
        return bookmark.epoch if bookmark else NO_EPOCH

    def _store_response(self, partition: int, code: int, end: int, stable: int, *rest: Any) -> None:
        """Store one partition's response, in version 11 (Kafka 2.3) or 12 of the protocol."""
        _, aborted, _, batches, *tagged = rest
        diverging = tagged[0] if tagged else None
        if code == OffsetOutOfRangeError.errno or diverging:
            self._misplaced[partition] = diverging
            return
        queries.raise_for(code, self._topic)
        self._failing_since.pop(partition, None)
        self._ends[partition] = end
        self._blockages.update(partition, stable, end)
        if batches:
            self._fetched[partition] = Fetched(
                f"{self._topic}-{partition}",
                batches,
                aborted or [],
                self.positions[partition],
                self._trails[partition],
            )

    def _unpack(self, partition: int) -> list[Record]:
        fetched = self._fetched[partition]
        records = fetched.take(self._take_bytes)
        self.positions[partition] = fetched.position
        if fetched.is_exhausted:
            del self._fetched[partition]
        return records

    async def _resume(self, partition: int) -> None:
        """Move to where the log and what was read from it diverge, and raise `Gap`."""
        wanted = self.positions[partition]
        first, _ = await queries.offset_at(self._client, (self._topic, partition), EARLIEST)
        resumed = first if wanted < first else await self._divergence(partition, first)
        del self._misplaced[partition]
        if resumed is None:
            self._client.force_metadata_update()
            await asyncio.sleep(_RETRY_SECONDS)
            return
        self._trails[partition] = Trail()
        self.positions[partition] = resumed
        raise (Gap if wanted < first else Truncated)(partition, wanted, resumed)

    async def _divergence(self, partition: int, first: int) -> int | None:
        """Find the first offset that differs from what was read. None means to fetch again."""
        place = self._topic, partition
        wanted = self.positions[partition]
        bookmark = self.bookmark(partition, wanted)
        end, epoch = await queries.offset_at(self._client, place, LATEST)
        diverging = self._misplaced[partition]
        # A leader that has been replaced, and does not know it yet, also lacks the position.
        may_be_deposed = bookmark is not None and epoch < bookmark.epoch
        if diverging and diverging[0] < epoch:
            return max(first, min(wanted, diverging[1]))
        if not diverging and not may_be_deposed and wanted <= end:
            return None
        if bookmark:
            # Truncation starts a new epoch. So this is another log, as after a topic was deleted.
            newer, _ = await queries.offset_at(self._client, place, bookmark.log_ms + 1)
            if newer >= 0:
                return newer
            return None if may_be_deposed else end
        if epoch <= 0:
            return first
        # With no bookmark, assume that the current leader truncated the log. Ask it where.
        self._trails[partition] = Trail(Bookmark(wanted, epoch - 1, 0))
        return None
