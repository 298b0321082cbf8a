"""Publishes the values of one device's metrics."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial

from headrace import GoodValue, Sample, Signal
from headrace.connectors.sparkplug.schema import Protobuf
from headrace_services.adapters.sparkplug.definitions import (
    Definitions,
    define,
    is_template_definition,
    members_of,
)
from headrace_services.adapters.sparkplug.host import Host
from headrace_services.adapters.sparkplug.messages import MAX_NAME_LENGTH, Received
from headrace_services.adapters.sparkplug.metrics import Metric, Metrics, signal_of
from headrace_services.adapters.sparkplug.samples import fault_of, good_value_of, sample_of, time_at


class Readings:
    """Keeps a signal for each metric, with its latest sample."""

    def __init__(self, host: Host, group: str, node: str, device: str) -> None:
        self.has_unknown_metrics = False
        """Whether the last message had a metric that the birth did not."""
        self._host = host
        self._new_signal = partial(signal_of, host.endpoint, group, node, device)
        self._metrics = Metrics((), self._new_signal)
        self._has_aliases = False
        self._birth: Protobuf | None = None
        self._problems: list[str] = []

    def redefine(self, definitions: Definitions) -> None:
        """Replace the metrics, and retire the signals that are no longer among them."""
        host = self._host
        host.outbox.close()
        earlier = {signal.identity: (signal, metric) for signal, metric in self._metrics.leaves()}
        self._metrics = Metrics(definitions, self._new_signal)
        host.feed.declare([signal for signal, _ in self._metrics.leaves()])
        for signal, metric in self._metrics.leaves():
            if signal.identity in earlier:
                metric.latest = earlier.pop(signal.identity)[1].latest
        for signal, _ in earlier.values():
            host.feed.retire(signal)

    def publish(self, message: Received, *, has_aliases: bool) -> str | None:
        """Publish each metric that can be identified. Return why another cannot, or None."""
        payload = message.payload
        self.has_unknown_metrics = False
        self._has_aliases = has_aliases
        self._birth = payload if message.address.kind.endswith("BIRTH") else None
        self._problems = []
        self._publish_all(payload.metrics, self._metrics, payload.timestamp)
        self._birth = None
        return self._problems[0] if self._problems else None

    def lose_all(self, sample: Sample) -> None:
        """Give the sample of a death to each signal that has not had one."""
        for signal, metric in self._metrics.leaves():
            latest = metric.latest_sample()
            if not (latest and latest.reason == sample.reason):
                self._add(signal, metric, sample)

    def refresh(self, before: float, now: datetime) -> None:
        for signal, metric in self._metrics.leaves():
            if metric.published_at <= before and (latest := metric.latest_sample()):
                metric.published_at = self._host.now
                again = replace(latest, source_time=None, server_time=now)
                self._host.outbox.add(signal, again)

    def _publish_all(self, values: Iterable[Protobuf], metrics: Metrics, default_ms: int) -> None:
        by_name = metrics.by_name
        by_alias = metrics.by_alias if self._has_aliases else {}
        for value in values:
            if name := value.name:
                metric = by_name.get(name)
            else:
                alias = value.alias
                metric = by_alias.get(alias) if alias or value.HasField("alias") else None
            if not (metric := metric or self._add_unknown(value, metrics)):
                continue
            time_ms = value.timestamp or default_ms
            if signal := metric.signal:
                datatype = value.datatype or metric.datatype
                good = good_value_of(value, datatype, time_ms) if self._birth is None else None
                if good is not None:
                    metric.latest = reading = GoodValue(signal, good, time_at(time_ms))
                    metric.published_at = self._host.now
                    self._host.outbox.hold(reading)
                    continue
                sample = sample_of(value, datatype, time_ms)
                if value.is_historical:
                    self._add_historical(signal, metric, sample)
                elif self._birth is None:
                    self._add(signal, metric, sample)
                else:
                    self._add_born(signal, metric, sample, time_at(self._birth.timestamp))
            elif metric.members:
                self._publish_template(value, metric.members, time_ms)

    def _publish_template(self, value: Protobuf, members: Metrics, time_ms: int) -> None:
        fault = fault_of(value)
        if fault or value.is_null or not value.HasField("template_value"):
            sample = Sample(None, "BAD", fault or "no value", time_at(time_ms))
            add = self._add_historical if value.is_historical else self._add
            for signal, metric in members.leaves():
                add(signal, metric, sample)
            return
        values = members_of(value)
        for member in values if value.is_historical else ():
            member.is_historical = True
        self._publish_all(values, members, time_ms)

    def _add_unknown(self, value: Protobuf, metrics: Metrics) -> Metric | None:
        """Add a metric that is not known, if it has a name and a type. Otherwise note why not."""
        if is_template_definition(value):
            return None
        self.has_unknown_metrics = True
        if value.name and value.datatype:
            if metric := metrics.add(define([value], {})[0]):
                return metric
            problem = f"a metric's name has over {MAX_NAME_LENGTH:,} characters"
        elif value.name:
            problem = f"no birth has given the type of {value.name.decode(errors='replace'):.200}"
        elif not value.HasField("alias"):
            problem = "a metric has no name and no alias"
        elif self._has_aliases:
            problem = f"the birth does not give the alias {value.alias} to exactly one metric"
        else:
            problem = f"no birth has confirmed the alias {value.alias}"
        self._problems.append(problem)
        return None

    def _add(self, signal: Signal, metric: Metric, sample: Sample) -> None:
        metric.latest = sample
        metric.published_at = self._host.now
        self._host.outbox.add(signal, sample)

    def _add_historical(self, signal: Signal, metric: Metric, sample: Sample) -> None:
        self._host.outbox.add(signal, sample)
        if latest := metric.latest_sample():
            self._host.feed.heard(signal, latest.fault)

    def _add_born(
        self, signal: Signal, metric: Metric, sample: Sample, born: datetime | None
    ) -> None:
        """Add a birth's value, which can be much older than the birth."""
        latest = metric.latest_sample()
        if sample.source_time and sample == latest:
            self._host.feed.heard(signal, sample.fault)
            return
        self._add(signal, metric, sample)
        died = (
            latest and latest.reason == "unreachable" and (latest.source_time or latest.server_time)
        )
        # Otherwise the death would stay the newest entry in a store.
        if died and born and sample.source_time and sample.source_time < min(died, born):
            self._host.outbox.add(signal, replace(sample, source_time=born))
