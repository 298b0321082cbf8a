"""Rows and their columns, apart from any file format."""

from typing import Any, Literal, NamedTuple, TypeAlias

Row: TypeAlias = tuple[Any, ...]
Kind: TypeAlias = Literal["string", "long", "double", "bool", "time", "any"]


class Field(NamedTuple):
    name: str
    kind: Kind = "string"
    required: bool = False


class Table(NamedTuple):
    name: str
    fields: tuple[Field, ...]
    ending: str = ""
    """What the names of its files end in."""
