"""The Route kind."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from headrace.messages.paths import DEFAULT_KEY
from headrace.resources.base import MAX_ITEMS, Model, Tenant, Text, TopicFilter
from headrace.resources.output import Output
from headrace.resources.stages import KeyPaths, Pipeline, Stage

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
