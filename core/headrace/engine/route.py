"""One Route at work: inputs, a pipeline and outputs."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

import msgspec

from headrace.engine.results import Count, Forwarded, Results
from headrace.engine.stages.base import Stage, StageContext
from headrace.engine.stages.registry import STAGES
from headrace.engine.state import Saved
from headrace.messages.decoding import check_limits, decode, is_envelope
from headrace.messages.envelope import identity
from headrace.messages.message import Message
from headrace.messages.refusal import Refused
from headrace.resources import stages as declared
from headrace.resources.identity import COMPONENT, Identity
from headrace.resources.kinds import ROUTE, subject
from headrace.resources.output import Output
from headrace.resources.route import RouteSpec
from headrace.scripting.contract import ScriptRunner

IN_LOG_ORDER = attrgetter("log_ms", "order")


@dataclass
class Environment:
    identity: Identity
    scripts: ScriptRunner
    results: Results
    saved: Saved
    running: Mapping[str, Stage]
    """Stages of the plan before, by id. One that is unchanged carries on with its state."""


@dataclass(eq=False)
class Inbox:
    stages: list[Stage]
    messages: list[Message] = field(default_factory=list)


class RunningRoute:
    def __init__(self, name: str, spec: RouteSpec, environment: Environment) -> None:
        self.name, self.spec = name, spec
        self.subject = subject(ROUTE, name)
        self.stages: dict[str, Stage] = {}
        self._environment = environment
        self._seen: Counter[bytes] = Counter()
        # An only input has no name in its stages' ids, so its filters can be edited freely.
        several = len(spec.all_inputs) > 1
        self.inboxes = [
            Inbox(self._build(each.pipeline, ["input", each.label if several else ""]))
            for each in spec.all_inputs
        ]
        self._pipeline = self._build(spec.pipeline, ["pipeline"])
        self._outputs = [
            (each, self._build(each.pipeline, ["output", each.destination, each.topic]))
            for each in spec.outputs
        ]
        self.reads = frozenset(chain.from_iterable(each.reads for each in self.stages.values()))
        self._timed = [stage for stage in self.stages.values() if stage.tables]
        self.next_due = self._earliest_due()

    @property
    def open_windows(self) -> int:
        return sum(stage.open_windows for stage in self._timed)

    @property
    def trouble(self) -> tuple[str, str] | None:
        """Why the Route cannot do its work: a reason and a message."""
        return None

    @property
    def failing(self) -> dict[str, str]:
        """Parts that give nothing, with their causes."""
        return {}

    def run(self, now: int) -> None:
        """Process what waits in the inboxes, and whatever is due by `now`."""
        self._flow(lambda stage, batch: stage.process(batch, now))

    def flush(self, now: int, *, retiring: Collection[str] = (), everything: bool = False) -> None:
        """What a stage emits passes through the later stages before they are flushed."""

        def step(stage: Stage, batch: list[Message]) -> list[Message]:
            out, retires = stage.process(batch, now), stage.context.id in retiring
            return out + stage.flush(now, retiring=retires) if retires or everything else out

        self._flow(step)

    def _flow(self, step: Callable[[Stage, list[Message]], list[Message]]) -> None:
        def through(stages: list[Stage], batch: list[Message]) -> list[Message]:
            for stage in stages:
                batch = step(stage, batch)
            return batch

        merged: list[Message] = []
        for inbox in self.inboxes:
            self._environment.results.count(self.subject, Count.IN, len(inbox.messages))
            merged += through(inbox.stages, inbox.messages)
            inbox.messages.clear()
        if len(self.inboxes) > 1:
            merged.sort(key=IN_LOG_ORDER)
        results = through(self._pipeline, merged)
        for output, stages in self._outputs:
            if batch := through(stages, results):
                self._forward(output, batch)
        self.next_due = self._earliest_due()

    def _forward(self, output: Output, batch: list[Message]) -> None:
        results, sent = self._environment.results, []
        for message in batch:
            try:
                sent.append(self._addressed(output, message))
            except Refused as refusal:
                results.refuse(self.subject, message, refusal, "output")
        results.forwarded.append(Forwarded(self.name, output.destination, sent))
        results.count(self.subject, Count.OUT, len(sent))

    def _addressed(self, output: Output, message: Message) -> Message:
        if output.destination is None and is_envelope(value := decode(message.payload)):
            own = identity(self._environment.identity.device, COMPONENT, self.name)
            message = message.with_value(value | {"identity": own})
        if message.received or message.derived:
            check_limits(message.payload)
        return msgspec.structs.replace(message, topic=output.topic) if output.topic else message

    def _earliest_due(self) -> float:
        return min([stage.next_due for stage in self._timed], default=float("inf"))

    def _build(self, pipeline: list[declared.Stage], place: list[str | None]) -> list[Stage]:
        built = []
        for each in pipeline:
            key = each.settings.key(self.spec.key) or ()
            stage_id = self._stage_id([self.name, place, each.as_written(), key])
            stage = self._environment.running.get(stage_id)
            if stage is None or not stage.tables:
                stage = STAGES[each.name](each.settings, self._context(stage_id, each.name, key))
            self.stages[stage_id] = stage
            built.append(stage)
        return built

    def _stage_id(self, description: object) -> str:
        """Not by index, so that adding a stage does not disturb the ones after it."""
        text = msgspec.json.encode(description, order="sorted")
        self._seen[text] += 1
        return f"{hashlib.sha256(text).hexdigest()[:16]}.{self._seen[text]}"

    def _context(self, stage_id: str, name: str, key: Collection[str]) -> StageContext:
        shared = self._environment
        return StageContext(
            id=stage_id,
            name=name,
            route=self.name,
            key=tuple(key),
            script_engine=self.spec.script_engine,
            identity=shared.identity,
            scripts=shared.scripts,
            results=shared.results,
            saved=shared.saved,
        )
