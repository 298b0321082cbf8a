"""The Route kind."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from headrace.messages.paths import DEFAULT_KEY
from headrace.messages.topics import RESERVED_CLASSES, is_reserved
from headrace.resources.base import MAX_ITEMS, Mistake, Model, Tenant, Text, Topic, TopicFilter
from headrace.resources.problems import choose_from
from headrace.resources.stages import KeyPaths, Pipeline, Stage
from headrace.resources.surroundings import Surroundings

EVERY_DESTINATION = "*"
ScriptEngine = Literal["rhai", "lua"]
DEFAULT_SCRIPT_ENGINE: ScriptEngine = "rhai"
Filters = Annotated[list[TopicFilter], Field(min_length=1)]


class Input(Model):
    """One stream of messages into a Route."""

    name: Text | None = None
    """Defaults to the first filter."""
    subscribe: Filters
    """Topic filters. A message enters once, however many match. Routes' outputs never match."""
    pipeline: Pipeline = Field(default_factory=list)
    """Stages for this input alone."""

    @property
    def label(self) -> str:
        return self.name or self.subscribe[0]


class Output(Model):
    """Where a Route's results go."""

    destination: Text | None = None
    """A Destination's name, or `*` for all of them. Leave it out to publish on the bus."""
    topic: Topic | None = None
    """Replaces each message's topic."""
    pipeline: Pipeline = Field(default_factory=list)
    """Stages for this output alone."""

    @field_validator("destination")
    @classmethod
    def _destination_exists(cls, name: str | None, info: ValidationInfo) -> str | None:
        surroundings = Surroundings.of(info)
        if name is None or surroundings is None or surroundings.destinations is None:
            return name
        known = surroundings.destinations
        if name == EVERY_DESTINATION and not known:
            raise Mistake("there is no Destination yet", "declare one", reason="MissingDestination")
        if name != EVERY_DESTINATION and name not in known:
            remedy = f"declare it, or {choose_from(name, known)}" if known else "declare it"
            raise Mistake(f"there is no Destination {name!r}", remedy, reason="MissingDestination")
        return name

    @model_validator(mode="after")
    def _class_is_open(self) -> Self:
        if self.destination is None and self.topic and is_reserved(self.topic):
            raise Mistake(
                f"the classes {', '.join(sorted(RESERVED_CLASSES))} are reserved",
                "publish under data, evt or app",
                at=("topic",),
            )
        return self


class RouteSpec(Model):
    """A Route takes messages from the bus, runs them through stages and sends them on."""

    exactly_one = (("subscribe", "inputs"),)

    enabled: bool = True
    """False stops the Route without deleting it."""
    tenant: Tenant | None = None
    """See only this tenant's messages. State is kept per tenant either way."""
    subscribe: Filters | None = None
    """Topic filters: short for one entry of `inputs`."""
    inputs: Annotated[list[Input], Field(min_length=1, max_length=MAX_ITEMS)] | None = None
    """Streams of messages, each with its own stages."""
    key: KeyPaths = Field(default_factory=lambda: list(DEFAULT_KEY))
    """Paths whose values make the key of stages that keep state: `[topic, body.signal.id]`."""
    script_engine: ScriptEngine = DEFAULT_SCRIPT_ENGINE
    """The language of the Route's scripts."""
    pipeline: Pipeline = Field(default_factory=list)
    """Stages, run in order."""
    outputs: Annotated[list[Output], Field(min_length=1, max_length=MAX_ITEMS)]
    """Each output gets every result."""

    @property
    def all_inputs(self) -> list[Input]:
        return self.inputs or [Input.model_construct(subscribe=self.subscribe or [])]

    def all_stages(self) -> Iterator[Stage]:
        for each in self.all_inputs:
            yield from each.pipeline
        yield from self.pipeline
        for output in self.outputs:
            yield from output.pipeline
