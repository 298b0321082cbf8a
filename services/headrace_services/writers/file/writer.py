"""Gathers a partition's records in hidden files, which get their names once they are committed."""

import asyncio
import os
import secrets
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from headrace.connectors.writer import Delivery, WriterContext
from headrace.resources.file import File
from headrace_services.writers.file.parquet import ParquetFile
from headrace_services.writers.file.rows import RAW, Row, rows_of

_HIDDEN = ".inprogress"


class FileWriter:
    def __init__(self, settings: File, context: WriterContext) -> None:
        self._settings = settings
        self._folder = Path(settings.dir).expanduser().absolute()
        self._owner = f"{context.destination}-{context.partition}"
        self._files: dict[str, ParquetFile] = {}
        """By what their names end in."""
        self._first: Delivery | None = None
        self._last_offset = 0
        self._opened_at = 0.0

    async def start(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # Ready must mean that a file can be written, before there is anything to write.
        tempfile.TemporaryFile(dir=self._folder, prefix=".").close()

    async def write(self, batch: Sequence[Delivery]) -> None:
        await asyncio.to_thread(self._write, batch)

    def is_due(self) -> bool:
        age, longest = time.monotonic() - self._opened_at, self._settings.roll_every_secs
        is_full = any(file.size >= self._settings.max_file_bytes for file in self._files.values())
        return not self._files or is_full or 0 < longest <= age

    async def seal(self) -> bytes:
        return await asyncio.to_thread(self._seal)

    async def reveal(self, receipt: bytes) -> bool:
        return await asyncio.to_thread(_reveal, msgspec.json.decode(receipt, type=dict[str, str]))

    async def discard(self) -> None:
        for leftover in self._folder.glob(f".{self._owner}.*{_HIDDEN}"):
            leftover.unlink(missing_ok=True)

    async def stop(self) -> None:
        for file in self._files.values():
            # A full disk fails this too, and the error that stopped the writer says it better.
            with suppress(OSError):
                file.abandon()

    def _write(self, batch: Sequence[Delivery]) -> None:
        grouped: dict[str, tuple[Any, list[Row]]] = {}
        for delivery in batch:
            schema, rows = rows_of(delivery)
            grouped.setdefault("_unmapped" if schema is RAW else "", (schema, []))[1].extend(rows)
        if self._first is None:
            self._first, self._opened_at = batch[0], time.monotonic()
        self._last_offset = batch[-1].offset
        for ending, (schema, rows) in grouped.items():
            if ending not in self._files:
                path = self._folder / f".{self._owner}.{secrets.token_hex(8)}{_HIDDEN}"
                settings = self._settings
                self._files[ending] = ParquetFile(
                    path, schema, settings.compression, settings.max_file_bytes
                )
            self._files[ending].append(rows)

    def _seal(self) -> bytes:
        names = {}
        if first := self._first:
            # The time keeps a new bus, whose offsets start again, from reusing a name.
            stem = f"part-{first.message.log_ms}-{self._owner}-{first.offset}-{self._last_offset}"
            for ending, file in self._files.items():
                file.finish()
                names[str(file.path)] = str(
                    self._folder / f"{stem}{ending}.{self._settings.format}"
                )
            _sync(self._folder)
        self._files, self._first = {}, None
        return msgspec.json.encode(names)


def _reveal(names: dict[str, str]) -> bool:
    pairs = [(Path(hidden), Path(final)) for hidden, final in names.items()]
    for hidden, final in pairs:
        with suppress(FileNotFoundError):
            hidden.rename(final)
    if not all(final.exists() for _, final in pairs):
        return False
    for folder in {final.parent for _, final in pairs}:
        _sync(folder)
    return True


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
