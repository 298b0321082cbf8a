"""Two loops: one takes resources to a plan and to workloads, one takes reports to status."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from headrace.bus.protocol import BusError, Mismatch
from headrace.planning.conditions import READY, Condition, Status, conditions
from headrace.planning.plan import Plan
from headrace.planning.planner import Planned, plan
from headrace.reports.report import Reason, Report
from headrace.reports.store import StoreError
from headrace.resources.identity import Identity
from headrace.resources.kinds import DESTINATION, ROUTE, SOURCE, Declarations, subject
from headrace.runtime.plans import PlanWriter
from headrace.runtime.worker import Worker
from headrace.tasks import within
from headrace_operator.api import Api
from headrace_operator.builders.declarations import declarations
from headrace_operator.builders.stores import StoreName, uses_in
from headrace_operator.builders.workload import (
    KIND_LABEL,
    NAME_LABEL,
    Object,
    Release,
    Workload,
    selector,
    why_not_running,
)
from headrace_operator.crds.definitions import KINDS
from headrace_operator.statuses import Statuses, not_ready, subject_of
from headrace_operator.watching import identity, leads
from headrace_operator.workloads import Workloads

log = logging.getLogger(__name__)

_RESYNC_SECONDS, _RETRY_SECONDS, _STATUS_SECONDS = 30, 3, 0.5
_UNSUPPORTED = Condition(READY, "False", "Unsupported", "this release does not act on this kind")


@dataclass(frozen=True)
class _Pass:
    """What one pass saw and decided, so that status never mixes two."""

    resources: list[Object]
    planned: Planned
    trouble: Condition | None = None
    refusals: dict[str, str] = field(default_factory=dict)


class Reconciler:
    def __init__(self, worker: Worker, api: Api, release: Release, writer: PlanWriter) -> None:
        self._worker, self._api, self._release = worker, api, release
        self._identity = Identity(device=release.name)
        self._writer = writer
        self._workloads, self._statuses = Workloads(api, release), Statuses(api)
        self._wanted = asyncio.Event()
        self._stores: dict[StoreName, Object | None] = {}
        self._published: Plan | None = None
        self._last: _Pass | None = None
        self._leading = False

    def changed(self, kind: str, name: str) -> None:
        if kind not in ("Secret", "ConfigMap") or (kind, name) in self._stores:
            self._wanted.set()

    async def keep_planning(self) -> None:
        while True:
            self._wanted.clear()
            if self._leading:
                self._last = await self._reconcile()
            is_troubled = self._last and (self._last.trouble or self._last.refusals)
            await within(_RETRY_SECONDS if is_troubled else _RESYNC_SECONDS, self._wanted.wait())

    async def keep_reporting(self) -> None:
        while True:
            await self._follow_election()
            if self._leading and self._last:
                await self._report(self._last)
            await asyncio.sleep(_STATUS_SECONDS)

    async def _follow_election(self) -> None:
        leading = leads(await self._api.get("KopfPeering", self._release.name), identity())
        if leading != self._leading:
            log.info("this replica %s", "leads" if leading else "stands by")
            self._leading, self._last, self._published = leading, None, None
            self._statuses.forget()
            self._wanted.set()

    async def _reconcile(self) -> _Pass:
        """Lists afresh: planning from a cache with something missing would delete it."""
        lists = await asyncio.gather(*[self._api.list(kind.name) for kind in KINDS])
        resources = [each for found in lists for each in found]
        specs = [self._release.pod, *[each["spec"] for each in resources]]
        await self._read_stores({use.store for use in uses_in(specs)}, anew=True)
        declared = declarations(resources, self._stores)
        try:
            planned, trouble = await self._publish(declared), None
        except BusError as error:
            planned = plan(declared, self._published or Plan(), self._identity)
            reason = "PartitionMismatch" if isinstance(error, Mismatch) else Reason.BUS_UNAVAILABLE
            trouble = Condition(READY, "False", reason, str(error))
            if not self._last or self._last.trouble != trouble:
                log.warning("cannot publish the plan: %s", error)
        if not trouble:
            with suppress(BusError):
                await self._writer.prune((await self._reports())[0])
        if self._published:
            workloads = list(self._workloads_of(self._published, resources))
            # A last good version may read what its resource no longer names.
            await self._read_stores({use.store for w in workloads for use in uses_in(w.pod())})
            await self._workloads.reconcile(workloads, self._stores)
        return _Pass(resources, planned, trouble, self._workloads.refusals)

    async def _read_stores(self, names: set[StoreName], anew: bool = False) -> None:
        # Named first, so that a change which comes while they are read calls for another pass.
        missing = names if anew else names - self._stores.keys()
        self._stores = ({} if anew else self._stores) | dict.fromkeys(missing)
        for name in missing:
            self._stores[name] = await self._api.get(*name)

    async def _publish(self, declared: Declarations) -> Planned:
        known, follower = self._published, self._worker.plans
        # The bus may have been emptied, or written to by a replica that led meanwhile.
        if known and not follower.trouble and follower.latest.version <= known.version:
            planned = plan(declared, known, self._identity)
            if planned.plan is known:
                return planned

        def replan(previous: Plan) -> Plan:
            nonlocal planned
            planned = plan(declared, previous, self._identity)
            return planned.plan

        self._published = await self._writer.update(replan)
        return Planned(self._published, planned.problems)

    def _workloads_of(self, published: Plan, resources: list[Object]) -> Iterator[Workload]:
        for resource in resources:
            kind, metadata = resource["kind"], resource["metadata"]
            is_leaving = "deletionTimestamp" in metadata
            planned = published.of_kind(kind) if kind in (SOURCE, DESTINATION) else {}
            if not is_leaving and (accepted := planned.get(metadata["name"])):
                yield Workload(
                    self._release, kind, metadata["name"], metadata["uid"], accepted.spec
                )

    async def _report(self, last: _Pass) -> None:
        reports, silence = await self._reports()
        found = conditions(last.planned.plan, reports, last.planned.problems)
        statuses = {subject_of(each): not_ready(each, _UNSUPPORTED) for each in last.resources}
        statuses |= {subject(each.kind, each.name): each for each in found}
        refused = {problem.subject for problem in last.planned.problems}
        running = [each for each in found if subject(each.kind, each.name) not in refused]
        await self._explain_silence(running, silence)
        for status in running:
            if refusal := last.refusals.get(subject(status.kind, status.name)):
                status.conditions[0] = Condition(READY, "False", "WorkloadRefused", refusal)
            status.conditions[0] = last.trouble or status.ready
        await self._statuses.write(last.resources, statuses)

    async def _reports(self) -> tuple[list[Report], str]:
        try:
            return await self._worker.reports.all(), ""
        except StoreError as error:
            return [], str(error)

    async def _explain_silence(self, statuses: list[Status], store_trouble: str) -> None:
        silent = [each for each in statuses if each.ready.reason == Reason.NO_REPORTS]
        causes = {}
        for pod in await self._api.list("Pod", selector(self._release.labels)) if silent else ():
            labels = pod["metadata"]["labels"]
            if cause := why_not_running(pod):
                causes[labels.get(KIND_LABEL), labels.get(NAME_LABEL)] = cause
        for status in silent:
            worker = (
                (status.runs_on, None)
                if status.kind == ROUTE
                else (status.kind.lower(), status.name)
            )
            if worker in causes:
                status.conditions[0] = Condition(READY, "False", *causes[worker])
            elif store_trouble:
                status.conditions[0] = status.ready._replace(message=store_trouble)
