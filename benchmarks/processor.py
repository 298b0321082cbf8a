"""One processor process drains a backlog of the standard job from a real Kafka broker."""

import argparse
import asyncio
import json
import math
import secrets
import statistics
import tempfile
import time
from itertools import islice
from pathlib import Path

import msgspec
import standard_job
from aiokafka import AIOKafkaConsumer

from headrace.bus import streams
from headrace.bus.protocol import Bus
from headrace.bus.records import NUMBER, message_record
from headrace.reports.store import ReportStore
from headrace.runtime.plans import PlanWriter
from headrace.runtime.worker import Installation, start_worker
from headrace_cli.output import start_logging
from headrace_services import processor
from support.manifests import file_destination, planned, route
from support.servers import Kafka
from support.site import read_all


async def load(bus: Bus, count: int) -> int:
    """Gives the version of the plan that ends the backlog with a flush."""
    writer = PlanWriter(bus)
    resources = route("rollup", *standard_job.PIPELINE), file_destination("out", "unused")
    await writer.update(lambda previous: planned(*resources, previous=previous))
    records = (
        message_record(streams.BUS, each, "Source/press", [(NUMBER, b"0123456789ab:%d" % number)])
        for number, each in enumerate(standard_job.readings(count))
    )
    while batch := list(islice(records, 10_000)):
        await bus.publish(batch)
    return (await writer.update(lambda latest: latest.successor(flush=True))).version


async def drained(store: ReportStore, shards: int, version: int) -> None:
    while sum(report.version == version for report in await store.all()) < shards:
        await asyncio.sleep(0.05)


async def verify(bus: Bus, count: int) -> None:
    records = await read_all(bus, streams.destination("out"))
    rollups = [json.loads(record.value)["body"]["agg"] for record in records]
    values, total = standard_job.expected_totals(count)
    assert sum(each["count"] for each in rollups) == values
    assert math.isclose(sum(each["avg"] * each["count"] for each in rollups), total, rel_tol=1e-9)


async def bare_loop(servers: str, topic: str, count: int) -> float:
    """Messages per second that aiokafka's consumer can fetch and decode, and no more."""
    began, seen = time.monotonic(), 0
    async with AIOKafkaConsumer(
        topic, bootstrap_servers=servers, auto_offset_reset="earliest"
    ) as consumer:
        while seen < count:
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for record in records:
                    msgspec.json.decode(record.value)
                seen += len(records)
    return seen / (time.monotonic() - began)


async def measure(servers: str, count: int) -> dict[str, float]:
    """The time runs from before the worker joins its group to after its last commit."""
    with tempfile.TemporaryDirectory() as state:
        address = f"kafka://{servers}?prefix=bench-{secrets.token_hex(4)}"
        installation = Installation(Path(state), address)
        async with installation.connect() as (bus, store):
            version = await load(bus, count)
            stopping = asyncio.Event()
            began, cpu_before = time.monotonic(), time.process_time()
            async with start_worker(installation, "", stopping) as worker:
                serving = asyncio.create_task(processor.serve(worker))
                await drained(store, bus.layout.bus, version)
                seconds, cpu = time.monotonic() - began, time.process_time() - cpu_before
                stopping.set()
                await serving
            await verify(bus, count)
            bare = await bare_loop(servers, f"{bus.name}.{streams.BUS}", count)
    return {
        "messagesPerSecond": count / seconds,
        "cpuMicrosecondsPerMessage": 1e6 * cpu / count,
        "bareLoopPerSecond": bare,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    start_logging()
    with Kafka(optimised=True) as broker:
        runs = [asyncio.run(measure(broker.servers, options.messages)) for _ in range(options.runs)]
    medians = {name: round(statistics.median(run[name] for run in runs), 1) for name in runs[0]}
    if options.json:
        print(json.dumps(medians | {"runs": runs}))
        return
    for label, run in [*enumerate(runs, 1), ("median", medians)]:
        rate, cpu, bare = run.values()
        print(
            f"{label:>6}: {rate:9,.0f} messages/s, {cpu:.1f} µs of CPU each; bare loop {bare:,.0f}"
        )


if __name__ == "__main__":
    main()
