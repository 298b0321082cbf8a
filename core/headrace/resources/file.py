"""The `file` block of a Destination."""

from typing import Annotated, Literal

from pydantic import Field

from headrace.messages.limits import MIB
from headrace.resources.base import Model, Text


class File(Model):
    """Write Parquet files with one row per sample."""

    dir: Text
    """The folder, made when missing. A relative one starts where the writer runs."""
    format: Literal["parquet"] = "parquet"
    """The file format."""
    mode: Literal["rows"] = "rows"
    """One row per sample. A message without samples goes whole to an `_unmapped` file."""
    compression: Literal["snappy", "none", "zstd", "gzip"] = "snappy"
    """The codec."""
    roll_every_secs: Annotated[int, Field(ge=0)] = 300
    """Finish a file at this age. With 0, only its size or a shutdown finishes it."""
    max_file_bytes: Annotated[int, Field(ge=1)] = 128 * MIB
    """Finish a file at this size. It may overshoot by one row group."""
