"""One Parquet file in the making."""

import os
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from headrace.messages.limits import MIB
from headrace_services.writers.file.rows import Row

_ROW_GROUP_BYTES = 16 * MIB


class ParquetFile:
    def __init__(self, path: Path, schema: Any, compression: str, max_bytes: int) -> None:
        self.path = path
        self._schema, self._group_bytes = schema, min(_ROW_GROUP_BYTES, max_bytes)
        self._file = path.open("xb")
        self._writer = pq.ParquetWriter(self._file, schema, compression=compression)
        self._group: list[Any] = []
        self._gathered_bytes = 0

    @property
    def size(self) -> int:
        return self._file.tell()

    def append(self, rows: list[Row]) -> None:
        batch = pa.RecordBatch.from_arrays(list(zip(*rows, strict=True)), schema=self._schema)
        self._group.append(batch)
        self._gathered_bytes += batch.nbytes
        if self._gathered_bytes >= self._group_bytes:
            self._write_group()
        elif len(self._group) >= 256:
            # A slow stream gives many tiny batches, whose overhead `nbytes` does not count.
            self._group = pa.Table.from_batches(self._group).combine_chunks().to_batches()

    def finish(self) -> None:
        self._write_group()
        self._writer.close()
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()

    def abandon(self) -> None:
        try:
            with self._file:
                self._writer.close()
        finally:
            self.path.unlink(missing_ok=True)

    def _write_group(self) -> None:
        if self._group:
            self._writer.write_table(pa.Table.from_batches(self._group))
        self._group, self._gathered_bytes = [], 0
