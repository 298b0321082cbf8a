"""Finds the signal that a metric stands for, by its name or its alias."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from headrace import GoodValue, PointMetadata, Sample, Signal
from headrace.connectors.fleet import AnnouncedSignal
from headrace.connectors.sparkplug.schema import BD_SEQ, REBIRTH, DataType
from headrace.messages.values import Json
from headrace.resources.metadata import as_label
from headrace_services.adapters.sparkplug.definitions import Definition, Definitions
from headrace_services.adapters.sparkplug.messages import MAX_NAME_LENGTH
from headrace_services.adapters.sparkplug.values import type_name

_PROTOCOL_METRICS = (BD_SEQ.decode(), REBIRTH.decode())


@dataclass(slots=True, eq=False)
class Metric:
    """A signal, a template instance with members, or neither if it belongs to the protocol."""

    datatype: int
    signal: Signal | None = None
    members: "Metrics | None" = None
    latest: Sample | GoodValue | None = None
    """The last reading that was not historical."""
    published_at: float = 0

    def latest_sample(self) -> Sample | None:
        return self.latest.as_sample() if isinstance(self.latest, GoodValue) else self.latest


class Metrics:
    """The metrics of a node, of a device or of a template instance."""

    def __init__(
        self,
        definitions: Definitions,
        new_signal: Callable[[str, Definition], Signal],
        folder: str = "",
    ) -> None:
        self.by_name: dict[bytes, Metric] = {}
        self.by_alias: dict[int, Metric] = {}
        self._new_signal = new_signal
        self._folder = folder
        uses = Counter(definition.alias for definition in definitions)
        for definition in definitions:
            metric = self.add(definition)
            # An alias that two metrics share identifies neither.
            if metric and definition.alias is not None and uses[definition.alias] == 1:
                self.by_alias[definition.alias] = metric

    def add(self, definition: Definition) -> Metric | None:
        """Add a metric by its name alone. Return None if the name is too long."""
        name = self._folder + definition.name.decode(errors="backslashreplace")
        if len(name) > MAX_NAME_LENGTH:
            return None
        metric = self.by_name[definition.name] = Metric(definition.datatype)
        if definition.datatype == DataType.Template:
            metric.members = Metrics(definition.members, self._new_signal, f"{name}/")
        elif name not in _PROTOCOL_METRICS:
            metric.signal = self._new_signal(name, definition)
        return metric

    def leaves(self) -> Iterator[tuple[Signal, Metric]]:
        for metric in self.by_name.values():
            if metric.members:
                yield from metric.members.leaves()
            elif metric.signal:
                yield metric.signal, metric


def signal_of(
    endpoint: str, group: str, node: str, device: str, name: str, definition: Definition
) -> Signal:
    address: dict[str, Json] = {"group": group, "node": node}
    if device:
        address["device"] = device
    address |= {"metric": name, "type": type_name(definition.datatype)}
    if definition.is_transient:
        address["transient"] = True
    metadata = PointMetadata(
        unit=as_label(definition.unit) if definition.unit else None,
        equipment=as_label(device or node),
        type="datetime" if definition.datatype == DataType.DateTime else None,
    )
    path = f"{device}/{name}" if device else name
    signal_id = f"{group}/{node}/{path}"
    return AnnouncedSignal(
        *(signal_id, name, path, endpoint, address, metadata),
        label=signal_id,
        # The empty level keeps a node's folder apart from a device of the same name.
        lasting_id=f"{group}/{node}/{device}/{name}",
        device=group,
        instance=node,
    )
