"""The processor's jobs, and the peers' versions of the standard one. Each checks its results."""

import asyncio
import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
import signals_job
import standard_job
from backlog import CHUNK, Backlog, load
from standard_job import PIPELINE, SIGNALS
from track import Lap, Track, cpu_seconds, megabytes

from headrace.bus import streams
from headrace.bus.protocol import Record, Stream
from support.manifests import file_destination, route
from support.otlp import Receiver
from support.servers import TOOLS, tool
from support.site import each_record
from support.waiting import until

PEERS = Path(__file__).parent / "peers"
OUT = streams.destination("out")
ONE_WINDOW = SIGNALS * standard_job.WINDOW_MS // standard_job.STEP_MS
STANDARD, TRACED, WIDE = Backlog(), Backlog(traced_every=1000), Backlog(signals=100_000)
METERS = Backlog(signals_job.METERS, job=signals_job)
MILLION = Backlog(signals=1_000_000, partitions=1)
TRANSFORMS = {"lua": "return {doubled = value * 2}", "rhai": "#{doubled: value * 2.0}"}


async def standard(track: Track, count: int) -> Lap:
    return await _windowing(track, count, [route("rollup", *PIPELINE)])


async def short(track: Track, count: int) -> Lap:
    return await standard(track, count // 10)


async def many_routes(track: Track, count: int) -> Lap:
    topics = map(standard_job.topic_of, range(SIGNALS))
    routes = [route(f"r{n}", *PIPELINE, subscribe=[topic]) for n, topic in enumerate(topics)]
    return await _windowing(track, count, routes)


async def many_signals(track: Track, count: int) -> Lap:
    """Five times the usual count fills one whole window."""
    return await _windowing(track, 5 * count, [route("rollup", *PIPELINE)], WIDE)


async def raw_and_window(track: Track, count: int) -> Lap:
    count //= 2
    routes = [route("rollup", *PIPELINE), route("copy", to="raw"), file_destination("raw", "also")]
    lap = await _windowing(track, count, routes)
    values = await _values(track, streams.destination("raw"), _sample_value)
    closers = [_sample_value(closer.envelope()["body"]) for closer in standard_job.closers(count)]
    assert (len(values), sum(values)) == (count + SIGNALS, _sum_of_values(count) + sum(closers))
    return lap


async def million_windows(track: Track, count: int) -> dict[str, float]:
    """One shard holds as many windows as a stage may, and all are due once it has read them."""
    keys = MILLION.signals
    await track.site.apply(route("rollup", PIPELINE[-1]), file_destination("out", "unused"))
    await load(track.servers, track.topic(streams.BUS), MILLION.chunks(0, keys))
    worker = track.site.start("serve", "processor")

    async def first_moment_with(what: str, wanted: int) -> float:
        async with asyncio.timeout(600):
            while await track.site.count("Route/rollup", what) < wanted:
                assert worker.poll() is None, worker.log.read_text()[-9000:]
                await asyncio.sleep(0.2)
        return time.monotonic()

    began = await first_moment_with("out", 1)
    seconds = await first_moment_with("out", keys) - began
    figures = {"closingSeconds": seconds, "cpuSeconds": cpu_seconds(worker.pid)}
    figures["megabytes"] = megabytes(worker.pid)
    # A shard that was fenced, or that started over for any other reason, says so.
    assert not re.search("(?i)warning|error|fenced", log := worker.log.read_text()), log[-9000:]
    values = {standard_job.topic_of(key): standard_job.value_of(key, 0) for key in range(keys)}
    wanted = {(topic, standard_job.START_MS): (v, v, v, 1) for topic, v in values.items()}
    await _check_rollups(track, wanted)
    return figures


async def signals(track: Track, count: int) -> Lap:
    """Its figures are for each signal, and there are as many as the standard job has messages."""
    fields = len(signals_job.FIELDS)
    messages = count // fields
    lap = await _processing(track, messages, [signals_job.job()], METERS)
    await _check_rollups(track, signals_job.expected_rollups(messages))
    return Lap(lap.per_second * fields, lap.cpu_microseconds / fields, lap.megabytes)


async def with_telemetry(track: Track, count: int) -> Lap:
    with Receiver() as receiver:
        track.site.environment |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
            "OTEL_METRIC_EXPORT_INTERVAL": "5000",
        }
        lap = await _windowing(track, count, [route("rollup", *PIPELINE)], TRACED)
        # The backlog can be done before the next export.
        await until(receiver.spans, "spans")
        await until(
            lambda: receiver.total("headrace.messages.in") == count + SIGNALS,
            "the metric to count every message",
        )
    return lap


async def forwarding(track: Track, count: int) -> Lap:
    return await _one_for_one(track, count // 2, route("copy"), _sample_value)


async def lua(track: Track, count: int) -> Lap:
    return await _transforming(track, count // 4, "lua")


async def rhai(track: Track, count: int) -> Lap:
    return await _transforming(track, count // 4, "rhai")


async def bare_loop(track: Track, count: int) -> Lap:
    command = [sys.executable, PEERS / "bare_loop.py"]
    return await _peer(track, command, CHUNK, count // 2)


async def quix(track: Track, count: int) -> Lap:
    command = [TOOLS / "quix" / "bin" / "python", PEERS / "quix_job.py"]
    lap = await _peer(track, command, CHUNK, count // 20)
    await _check_rollups(track, standard_job.expected_rollups(CHUNK + count // 20))
    return lap


async def kafka_streams(track: Track, count: int) -> Lap:
    options = ["-Xmx2g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    command = [tool("java"), *options, "-cp", f"{TOOLS}/streams/*", PEERS / "StandardJob.java"]
    warm_up = count // 2 // ONE_WINDOW * ONE_WINDOW
    lap = await _peer(track, command, warm_up, count - warm_up)
    await _check_rollups(track, standard_job.expected_rollups(count))
    return lap


async def _windowing(
    track: Track, count: int, routes: Iterable[object], backlog: Backlog = STANDARD
) -> Lap:
    lap = await _processing(track, count, routes, backlog)
    await _check_rollups(track, standard_job.expected_rollups(count, backlog.signals))
    return lap


async def _processing(track: Track, count: int, routes: Iterable[object], backlog: Backlog) -> Lap:
    await track.site.apply(*routes, file_destination("out", "unused"))
    worker = track.site.start("serve", "processor")
    # A window must not be open while the worker is frozen, since its time would run out.
    chunks = backlog.chunks(0, count) + backlog.closers(count)
    return await track.lap(worker, streams.BUS, "processor", [], chunks)


async def _transforming(track: Track, count: int, engine: str) -> Lap:
    job = route("double", {"script": {"source": TRANSFORMS[engine]}}, scriptEngine=engine)
    return await _one_for_one(track, count, job, lambda body: body["doubled"] / 2)


async def _one_for_one(
    track: Track, count: int, job: object, value_in: Callable[[dict], float]
) -> Lap:
    await track.site.apply(job, file_destination("out", "unused"))
    worker = track.site.start("serve", "processor")
    first, *rest = STANDARD.chunks(0, count)
    lap = await track.lap(worker, streams.BUS, "processor", [first], rest)
    values = await _values(track, OUT, value_in)
    assert (len(values), sum(values)) == (count, _sum_of_values(count))
    return lap


async def _values(track: Track, stream: str, value_in: Callable[[dict], float]) -> list[float]:
    decode = msgspec.json.Decoder(msgspec.defstruct("Envelope", [("body", dict)])).decode
    records = each_record(track.site.bus, stream)
    return [value_in(decode(record.value).body) async for record in records]


def _sum_of_values(count: int) -> float:
    return sum(standard_job.value_of(n % SIGNALS, n // SIGNALS) for n in range(count))


def _sample_value(body: dict) -> float:
    return body["samples"][0]["value"]


async def _peer(track: Track, command: Sequence[object], warm_up: int, count: int) -> Lap:
    await track.site.bus.ensure([Stream(streams.BUS, 8), Stream(OUT, 2)])
    names = track.topic(streams.BUS), track.topic(OUT), track.topic("peer")
    worker = track.site.launch([*command, track.servers, *names], "peer")
    backlog = STANDARD.chunks(warm_up, warm_up + count) + STANDARD.closers(warm_up + count)
    return await track.lap(worker, streams.BUS, "peer", STANDARD.chunks(0, warm_up), backlog)


async def _check_rollups(track: Track, wanted: standard_job.Rollups) -> None:
    last_start = max(start for _, start in wanted)
    found = [_rollup(each) async for each in each_record(track.site.bus, OUT)]
    # The closers' own windows may have closed by now.
    found = [(key, figures) for key, figures in found if key[1] <= last_start]
    assert sorted(key for key, _ in found) == sorted(wanted), (len(found), len(wanted))
    for key, figures in found:
        assert all(map(math.isclose, figures, wanted[key])), (key, figures, wanted[key])


def _rollup(record: Record) -> tuple[tuple[str, int], list[float]]:
    value = msgspec.json.decode(record.value)
    if body := value.get("body"):
        value = body["agg"] | {"start": body["window"]["startMs"]}
    figures = [value[name] for name in ("avg", "min", "max", "count")]
    return (record.key.decode(), value["start"]), figures
