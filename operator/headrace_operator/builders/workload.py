"""The Deployment and the claim of one Source or Destination."""

import copy
from dataclasses import dataclass
from typing import Any

from headrace.resources.base import API_VERSION, GROUP
from headrace.resources.destination import DestinationSpec
from headrace.resources.kinds import SOURCE
from headrace.resources.plugin import PluggableSpec
from headrace.resources.references import references_in

Object = dict[str, Any]

DATA = "/data"
MANAGER = "headrace-operator"
_IMAGE_NAMES = {"weather-adapter": "weather-worker"}
VALUES_ANNOTATION = f"{GROUP}/values"
KIND_LABEL, NAME_LABEL = "app.kubernetes.io/component", f"{GROUP}/name"


def selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


@dataclass(frozen=True)
class Release:
    """What the chart tells the operator."""

    name: str
    namespace: str
    labels: dict[str, str]
    image: str
    """With `{service}` in place of each image's own name."""
    images: dict[str, str]
    """Other images, by service."""
    pod: Object
    """The pod that the chart's own services have, which every worker's starts from."""
    notify_endpoint: str = ""
    """The telemetry-worker, at its Service's port and never the container's."""

    @property
    def worker_labels(self) -> dict[str, str]:
        return self.labels | {"app.kubernetes.io/managed-by": MANAGER}

    @property
    def worker_selector(self) -> str:
        return selector(self.worker_labels)


@dataclass(frozen=True)
class Workload:
    release: Release
    kind: str
    name: str
    uid: str
    spec: PluggableSpec

    @property
    def object_name(self) -> str:
        return f"{self.release.name}-{self.kind.lower()}-{self.name}"

    @property
    def labels(self) -> dict[str, str]:
        return self.release.worker_labels | {KIND_LABEL: self.kind.lower(), NAME_LABEL: self.name}

    def deployment(self, values: str) -> Object:
        """`values` changes with the Secrets and ConfigMaps that the pod reads, and so rolls it."""
        owner = {"apiVersion": API_VERSION, "kind": self.kind, "name": self.name, "uid": self.uid}
        # Two adapters at once would publish each reading twice, and a claim takes one pod.
        one_at_a_time = self.kind == SOURCE or self.spec.storage
        return {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {
                "name": self.object_name,
                "labels": self.labels,
                "ownerReferences": [owner | {"controller": True}],
            },
            "spec": {
                "replicas": self.spec.replicas if isinstance(self.spec, DestinationSpec) else 1,
                "revisionHistoryLimit": 2,
                "strategy": {"type": "Recreate"} if one_at_a_time else _ROLLING,
                "selector": {"matchLabels": self.labels},
                "template": {
                    "metadata": {"labels": self.labels, "annotations": {VALUES_ANNOTATION: values}},
                    "spec": self.pod(),
                },
            },
        }

    def claim(self) -> Object | None:
        """It has no owner, so that deleting the resource deletes no data."""
        if not (storage := self.spec.storage):
            return None
        spec: Object = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": str(storage.size)}},
        }
        if storage.storage_class_name is not None:
            spec["storageClassName"] = storage.storage_class_name
        metadata = {"name": self.object_name, "labels": self.labels}
        return {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": metadata,
            "spec": spec,
        }

    def pod(self) -> Object:
        spec, pod = self.spec, copy.deepcopy(self.release.pod)
        (container,) = pod["containers"]
        container["image"] = self._image()
        container["args"] = ["serve", self.kind.lower(), self.name]
        container["env"] += self._values()
        container["volumeMounts"] += [mount.as_written() for mount in spec.volume_mounts]
        pod["volumes"] += spec.volumes
        if spec.storage:
            claim = {"claimName": self.object_name}
            pod["volumes"].append({"name": "headrace-data", "persistentVolumeClaim": claim})
            container["volumeMounts"].append({"name": "headrace-data", "mountPath": DATA})
            if self.kind == SOURCE:
                # Its spool is in the state folder.
                container["env"].append({"name": "HEADRACE_STATE", "value": f"{DATA}/.headrace"})
        if spec.resources:
            container["resources"] = spec.resources.as_written()
        own = {
            "nodeSelector": spec.node_selector,
            "tolerations": spec.tolerations,
            "serviceAccountName": spec.service_account_name,
        }
        return pod | {field: value for field, value in own.items() if value}

    def _image(self) -> str:
        if self.spec.plugin and self.spec.plugin.image:
            return self.spec.plugin.image
        service = f"{self.spec.connector}-{'adapter' if self.kind == SOURCE else 'writer'}"
        service = _IMAGE_NAMES.get(service, service)
        return self.release.images.get(service) or self.release.image.replace("{service}", service)

    def _values(self) -> list[Object]:
        variables = []
        for each in sorted({reference for _, reference in references_in(self.spec)}):
            field = "secretKeyRef" if each.kind == "Secret" else "configMapKeyRef"
            source = {field: {"name": each.name, "key": each.key}}
            variables.append({"name": each.variable, "valueFrom": source})
        return variables


# Spelt out, so that these fields are ours and go away on a change to Recreate.
_ROLLING = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}


def why_not_running(pod: Object) -> tuple[str, str] | None:
    """A reason and a message, from a pod that cannot report for itself."""
    status = pod.get("status", {})
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return "Unschedulable", condition.get("message", "")
    for container in status.get("containerStatuses", ()):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") not in (None, "ContainerCreating"):
            return waiting["reason"], waiting.get("message", "")
    return None
