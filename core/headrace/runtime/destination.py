"""Feeds a Destination's stream to its writer: batching, retries, dead letters and commits."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from functools import partial

from headrace.bus import streams
from headrace.bus.protocol import Gap, Outgoing, Progress, Record
from headrace.bus.records import read_message, salvage
from headrace.connectors.loading import DESTINATIONS, load
from headrace.connectors.writer import Delivery, StagedWriter, Writer, WriterContext
from headrace.engine.results import Count, Results
from headrace.engine.state import Table
from headrace.messages.refusal import Refused
from headrace.reports.report import Reason, Report
from headrace.resources.kinds import DESTINATION, subject
from headrace.runtime.checkpoint import Checkpoint, claimed
from headrace.runtime.ownership import Ownership
from headrace.runtime.worker import Worker

log = logging.getLogger(__name__)

_MAX_UNCOMMITTED_DEAD_LETTERS = 100
_SEALED = "sealed"


async def serve(worker: Worker) -> bool:
    while worker.name not in worker.plans.latest.destinations and not worker.stopping.is_set():
        await worker.next_plan()
    group, reports_as = streams.destination(worker.name), subject(DESTINATION, worker.name)
    run = partial(_run_shard, worker)
    return await Ownership(worker, group, reports_as, run, Reason.WRITE_FAILED).serve()


async def _run_shard(worker: Worker, report: Report, stopping: asyncio.Event) -> None:
    while not stopping.is_set():
        accepted = worker.plans.latest.destinations.get(worker.name)
        if accepted is None:
            await worker.next_plan()
            continue

        def is_current(since: int = accepted.since) -> bool:
            latest = worker.plans.latest.destinations.get(worker.name)
            return not stopping.is_set() and latest is not None and latest.since == since

        async with AsyncExitStack() as stack:
            stream = streams.destination(worker.name)
            checkpoint = await stack.enter_async_context(claimed(worker.bus, stream, report))
            # Known before the writer starts, so that one which cannot still shows its backlog.
            report.position = checkpoint.positions.rows.get(report.shard, 0)
            report.lag = max(0, (await worker.bus.ends(stream))[report.shard] - report.position)
            context = WriterContext(worker.name, report.shard)
            writer = load(DESTINATIONS, accepted.spec.connector)(accepted.spec.settings, context)
            stack.push_async_callback(writer.stop)
            await writer.start()
            report.version = accepted.since
            await _Landing(worker, writer, checkpoint, report).run(is_current)


class _Landing:
    def __init__(
        self, worker: Worker, writer: Writer, checkpoint: Checkpoint, report: Report
    ) -> None:
        self._bus, self._stream = worker.bus, streams.destination(worker.name)
        self._writer, self._checkpoint, self._report = writer, checkpoint, report
        self._staged = writer if isinstance(writer, StagedWriter) else None
        self._sealed: Table[str, tuple[int, bytes]] = checkpoint.table(
            _SEALED, str, tuple[int, bytes]
        )
        self._results = Results()
        self._dead_letters: list[Outgoing] = []
        self._committed = report.position
        self._uncommitted = False

    async def run(self, is_current: Callable[[], bool]) -> None:
        await self._reveal()
        if self._staged:
            await self._staged.discard()
        shard, report = self._report.shard, self._report
        async with aclosing(
            await self._bus.reader(self._stream, {shard: self._committed})
        ) as reader:
            while is_current():
                try:
                    await self._write((await reader.read(0.2)).get(shard, ()))
                except Gap as gap:
                    self._checkpoint.account_gap(gap, [report.worker], self._results)
                    self._uncommitted = True
                self._dead_letters += self._checkpoint.account(self._results.take())
                report.position, report.lag = reader.positions[shard], reader.lag(shard)
                # After a failure, only a write that succeeds shows that the trouble is over.
                if self._uncommitted or not report.lag:
                    report.set_state(Reason.RUNNING)
                crowded = len(self._dead_letters) >= _MAX_UNCOMMITTED_DEAD_LETTERS
                if not self._staged or crowded or self._staged.is_due():
                    await self._commit()
            await self._commit()

    async def _write(self, records: Sequence[Record]) -> None:
        batch = []
        for record in records:
            try:
                message = read_message(record, dict(record.headers), record.timestamp, 0)
                batch.append(Delivery(record.offset, message))
            except Refused as refusal:
                self._results.refuse(self._report.worker, salvage(record), refusal)
        if batch:
            await self._write_or_isolate(batch)
        self._results.count(self._report.worker, Count.IN, len(records))
        self._uncommitted |= bool(records)

    async def _write_or_isolate(self, batch: Sequence[Delivery]) -> None:
        try:
            await self._writer.write(batch)
            self._results.count(self._report.worker, Count.OUT, len(batch))
            return
        except Refused as refusal:
            if len(batch) == 1:
                self._results.refuse(self._report.worker, batch[0].message, refusal)
                return
        await self._write_or_isolate(batch[: len(batch) // 2])
        await self._write_or_isolate(batch[len(batch) // 2 :])

    async def _commit(self) -> None:
        if not self._uncommitted:
            return
        if self._staged:
            self._sealed.put(_SEALED, (self._committed, await self._staged.seal()))
        await self._save(self._report.position)
        await self._reveal()

    async def _reveal(self) -> None:
        if _SEALED not in self._sealed.rows:
            return
        start, receipt = self._sealed.pop(_SEALED)
        if self._staged and await self._staged.reveal(receipt):
            await self._save(self._committed)
        else:
            log.warning("%s: sealed data is gone; writing again from %d", self._report.key, start)
            await self._save(start)

    async def _save(self, position: int) -> None:
        self._checkpoint.positions.put(self._report.shard, position)
        progress = Progress(self._stream, self._stream, {self._report.shard: position})
        await self._checkpoint.claim.commit(
            self._dead_letters + self._checkpoint.records(), progress
        )
        self._committed, self._dead_letters, self._uncommitted = position, [], False
