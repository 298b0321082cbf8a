"""The settings of each pipeline stage."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from headrace.resources.base import (
    DURATION_PATTERN,
    MAX_ITEMS,
    Duration,
    Mistake,
    Model,
    PathText,
    Text,
    duration_ms,
    rule,
)
from headrace.resources.surroundings import Surroundings

Operator = Literal[
    "eq", "==", "=", "ne", "!=", "gt", ">", "lt", "<", "ge", ">=", "le", "<=", "exists", "contains"
]
Reducer = Literal["avg", "min", "max", "sum", "count", "first", "last"]
KeyPaths = Annotated[list[PathText], Field(max_length=MAX_ITEMS)]


class StageSettings(Model):
    def key(self, route_key: Sequence[str]) -> Sequence[str] | None:
        """The paths by which the stage keeps state, or None if it keeps none."""
        return None


class KeyedSettings(StageSettings):
    by: KeyPaths | None = None
    """Paths whose values make the key. Defaults to the Route's `key`."""

    def key(self, route_key: Sequence[str]) -> Sequence[str]:
        return route_key if self.by is None else self.by


class Script(StageSettings):
    """A script in the Route's `scriptEngine`."""

    source: Text
    """The script's text."""

    @model_validator(mode="before")
    @classmethod
    def _explain_bare_text(cls, value: Any) -> Any:
        if isinstance(value, str):
            raise Mistake("a script is a mapping, not text", "write script: {source: ...}")
        return value

    @field_validator("source")
    @classmethod
    def _compile(cls, source: str, info: ValidationInfo) -> str:
        if surroundings := Surroundings.of(info):
            surroundings.check_script(source)
        return source


class Sender(Model):
    device: Text
    """The last level of the identity's hierarchy."""
    component: Text
    """The identity's component."""


class Filter(StageSettings):
    """Keeps or drops whole messages."""

    exactly_one = (("quality", "field", "script", "not_from"),)

    quality: Literal["GOOD", "BAD", "UNCERTAIN"] | None = None
    """Keep a message if every sample has this quality."""
    field: PathText | None = None
    """Keep a message if any match of this path passes `op`."""
    op: Operator = "eq"
    """How `field` is compared with `value`."""
    value: Any = None
    """What `field` is compared with."""
    script: Script | None = None
    """Keep a message if the script says so."""
    not_from: Sender | None = None
    """Drop a message whose identity has both this device and this component."""

    @model_validator(mode="after")
    def _comparison_needs_field(self) -> Self:
        if self.field is None and (self.op != "eq" or self.value is not None):
            raise Mistake("op and value apply only to field", "give them a filter of their own")
        return self


class Sample(KeyedSettings):
    """Thins out each key's messages."""

    exactly_one = (("every_ms", "every_n"),)

    every_ms: Annotated[int, Field(ge=1, le=2**53)] | None = None
    """Keep a message if it was received at least this long after the last one kept."""
    every_n: Annotated[int, Field(ge=1, le=2**53)] | None = None
    """Keep messages 1, N+1, 2N+1 and so on."""


def _window(value: object) -> int | str:
    if type(value) is int or (isinstance(value, str) and re.fullmatch("[0-9]{1,9}", value)):
        if int(value) > 0:
            return int(value)
    elif isinstance(value, str) and re.fullmatch(DURATION_PATTERN, value) and duration_ms(value):
        return value
    raise Mistake(
        f"{value!r} is not a window",
        "write a duration such as 500ms, 10s, 5m or 1h, or a count of values such as 100",
    )


_WINDOW_SCHEMA = {
    "x-kubernetes-int-or-string": True,
    "pattern": "^0*[1-9][0-9]{0,8}(ms|s|m|h|d)?$",
    **rule("type(self) == string || self > 0", "a count window must be above zero"),
}


class Aggregate(KeyedSettings):
    """Folds each key's values into one rollup per window."""

    window: Annotated[int | str, PlainValidator(_window), WithJsonSchema(_WINDOW_SCHEMA)]
    """A duration such as `10s`, or a count of values."""
    fn: Annotated[list[Reducer], Field(min_length=1, max_length=MAX_ITEMS)]
    """The reducers. The first one gives the rollup's sample."""
    value: PathText | None = None
    """What to fold. Defaults to each sample's value, or the body where it has no samples."""
    grace: Duration = "1s"
    """How long after its end a time window waits for a key that has gone quiet."""


class Project(StageSettings):
    """Trims and extends the body."""

    keep: list[Text] | None = None
    """Top-level members of the body to keep. Only the text before a first dot counts."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Top-level members to overwrite with these literal values."""


class Stage(Model):
    """One step of a pipeline."""

    exactly_one = (("filter", "sample", "aggregate", "project", "script"),)

    filter: Filter | None = None
    """Keep or drop whole messages."""
    sample: Sample | None = None
    """Thin out each key's messages."""
    aggregate: Aggregate | None = None
    """Fold each key's values into one rollup per window."""
    project: Project | None = None
    """Trim and extend the body."""
    script: Script | None = None
    """Replace the body with a script's result."""

    @property
    def name(self) -> str:
        return self.chosen(self.exactly_one[0])[0]

    @property
    def settings(self) -> StageSettings:
        settings: StageSettings = getattr(self, self.name)
        return settings


Pipeline = Annotated[list[Stage], Field(max_length=MAX_ITEMS)]
