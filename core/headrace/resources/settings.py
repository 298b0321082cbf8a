"""What the settings of all stages share."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from headrace.resources.base import MAX_ITEMS, Model, PathText, Text

KeyPaths = Annotated[list[PathText], Field(max_length=MAX_ITEMS)]
TimeBase = Literal["receive", "source"]


class StageSettings(Model):
    def key(self, route_key: Sequence[str]) -> Sequence[str] | None:
        """The paths by which the stage keeps state, or None if it keeps none."""
        return None


class KeyedSettings(StageSettings):
    by: KeyPaths | None = None
    """Paths whose values make the key. Defaults to the Route's `key`."""

    def key(self, route_key: Sequence[str]) -> Sequence[str]:
        return route_key if self.by is None else self.by


class PluginSettings(StageSettings):
    """A Python class of one's own, found by entry point."""

    name: Text
    """The name of its entry point."""
    properties: dict[str, Any] = Field(default_factory=dict)
    """Its settings, which are checked against the model that it declares."""
