"""The least that an aiokafka consumer does: it fetches each message and decodes it to a dict."""

import asyncio
import sys

import msgspec
from aiokafka import AIOKafkaConsumer


async def main(servers: str, topic: str, _: str, group: str) -> None:
    decode = msgspec.json.Decoder().decode
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=servers,
        group_id=group,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=100,
        isolation_level="read_committed",
        session_timeout_ms=60_000,
        max_partition_fetch_bytes=2**17,
    ) as consumer:
        while True:
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for record in records:
                    decode(record.value)


asyncio.run(main(*sys.argv[1:]))
