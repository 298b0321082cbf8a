"""The `timescale` block of a Destination."""

from typing import Annotated, Literal

from pydantic import Field

from headrace.resources.base import Duration, Model, Text
from headrace.resources.references import ValueFrom


class Timescale(Model):
    """Write observations to TimescaleDB, or to plain PostgreSQL."""

    exactly_one = (("dsn", "dsn_from"),)

    dsn: Text | None = Field(default=None, repr=False)
    """Such as postgresql://headrace@db/plant. One with a password belongs in dsnFrom."""
    dsn_from: ValueFrom | None = None
    """Where to read the connection string."""
    layout: Literal["observations"] = "observations"
    """The set of tables."""
    schema_: Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_]{0,62}$")] | None = Field(
        default=None, alias="schema"
    )
    """The schema for the tables, made when missing. Defaults to the first on the search path."""
    compress_after: Duration = "7d"
    """Compress chunks of this age, where the edition can."""
    retention: Duration | None = None
    """Drop chunks of this age. It needs the full edition. By default nothing is dropped."""
