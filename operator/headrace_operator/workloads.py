"""Keeps each Source's and Destination's Deployment and claim as they should be."""

import json
from collections.abc import Sequence

from headrace.messages.values import member
from headrace.resources.kinds import subject
from headrace_operator.api import Api, ApiError
from headrace_operator.builders.stores import StoreObjects, fingerprint
from headrace_operator.builders.workload import VALUES_ANNOTATION, Object, Release, Workload


class Workloads:
    """Deleting is left to the garbage collector, through each Deployment's owner reference."""

    def __init__(self, api: Api, release: Release) -> None:
        self._api, self._release = api, release
        self._applied: dict[tuple[str, str], object] = {}
        self.refusals: dict[str, str] = {}
        """What the API server said of a resource's objects, where it would not take them."""

    async def reconcile(self, workloads: Sequence[Workload], stores: StoreObjects) -> None:
        existing = {
            (kind, each["metadata"]["name"]): each
            for kind in ("Deployment", "PersistentVolumeClaim")
            for each in await self._api.list(kind, self._release.worker_selector)
        }
        self._applied = {key: mark for key, mark in self._applied.items() if key in existing}
        refusals = {}
        for workload in workloads:
            running = existing.get(("Deployment", workload.object_name))
            before = member(
                running, "spec", "template", "metadata", "annotations", VALUES_ANNOTATION
            )
            # While a Secret is missing, a new pod could not start, so the old one stays.
            values = fingerprint(workload.pod(), stores) or before or ""
            for wanted in filter(None, (workload.claim(), workload.deployment(values))):
                try:
                    await self._apply(wanted, existing.get((wanted["kind"], workload.object_name)))
                except ApiError as error:
                    refusals[subject(workload.kind, workload.name)] = str(error)
        self.refusals = refusals

    async def _apply(self, wanted: Object, actual: Object | None) -> None:
        """Writes only if we want something new, or somebody has changed or deleted the object."""
        key = wanted["kind"], wanted["metadata"]["name"]
        if actual is None or self._applied.get(key) != _mark(wanted, actual):
            self._applied[key] = _mark(wanted, await self._api.apply(wanted))


def _mark(wanted: Object, actual: Object) -> object:
    metadata = actual["metadata"]
    return json.dumps(wanted, sort_keys=True), metadata["uid"], metadata.get("generation")
