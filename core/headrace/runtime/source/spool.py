"""An adapter's backlog on disk: records in order, each at an increasing position.

The spool keeps working on a full disk. It uses a rollback journal, so reading needs no free space.
The file is deleted once all of it is sent, which needs no free space either.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from headrace.bus.protocol import Outgoing
from headrace.errors import NewerFormat, require_known
from headrace.messages.limits import MIB

FORMAT = 1
_PAGE_BYTES = 4096
_TABLE = """CREATE TABLE IF NOT EXISTS batches (
    last INTEGER PRIMARY KEY, count INTEGER NOT NULL, records BLOB NOT NULL)"""
_ROW_RECORDS = 200
_READ_RECORDS = 5000
_READ_BYTES = 4 * MIB
# Rows are written and read once, and a host may have hundreds of spools open.
_CACHE_PAGES = 10
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Outgoing]).decode


class SpoolError(Exception):
    """A disk operation failed. What the spool held before is intact."""


class Damaged(SpoolError):
    """The file is corrupt, so a retry cannot succeed."""


class Spool:
    """Stores compressed batches of records in SQLite. Use it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: sqlite3.Connection | None = None
        self.last = 0
        """The position of the newest record that was stored."""
        self.bytes = 0

    def open(self) -> int:
        """Open the file that an earlier process left. Return the position before its records."""
        with self._translating_errors():
            if not self.path.exists():
                return 0
            query = (
                "SELECT coalesce((SELECT last - count FROM batches ORDER BY last LIMIT 1), 0),"
                " coalesce((SELECT max(last) FROM batches), 0)"
            )
            before, self.last = self._connection().execute(query).fetchone()
            self._measure()
        return int(before)

    def append(self, after: int, records: Sequence[Outgoing], max_bytes: int) -> int:
        """Store as many of the records that follow `after` as fit. Return the last position."""
        # Skip what is already stored: a cancelled caller does not know that its write succeeded.
        last = max(after, self.last)
        with self._translating_errors(), self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            at_most = self._measure()
            while row := records[last - after : last - after + _ROW_RECORDS]:
                packed = zlib.compress(_encode(row), 1)
                needed = len(packed) + 3 * _PAGE_BYTES
                # Measure only near the limit, as each query waits for a busy event loop's GIL.
                if at_most + needed > max_bytes:
                    at_most = self._measure()
                if at_most + needed > max_bytes:
                    break
                at_most += needed
                last += len(row)
                db.execute("INSERT INTO batches VALUES (?, ?, ?)", (last, len(row), packed))
            self._measure()
        self.last = last
        return last

    def read(self, after: int, max_bytes: int = _READ_BYTES) -> tuple[list[Outgoing], int]:
        """Return the next records and the position of the last. Omit unreadable records."""
        records: list[Outgoing] = []
        last = self.last
        size = 0
        with self._translating_errors():
            query = "SELECT last, records FROM batches WHERE last > ? ORDER BY last"
            rows = self._connection().execute(query, (after,))
            for last, packed in rows:
                with suppress(zlib.error, msgspec.DecodeError):
                    encoded = zlib.decompress(packed)
                    records += _decode(encoded)[after - last :]
                    size += len(encoded)
                if len(records) >= _READ_RECORDS or size >= min(max_bytes, _READ_BYTES):
                    break
            rows.close()
        return records, last

    def discard(self, through: int) -> None:
        """Delete the records up to and including a position.

        Errors are ignored: records that remain are sent again after a restart, with the same
        numbers, and are deduplicated.
        """
        with suppress(SpoolError), self._translating_errors():
            if through >= self.last:
                self.close()
                self.path.unlink(missing_ok=True)
                self.bytes = 0
            else:
                self._connection().execute("DELETE FROM batches WHERE last <= ?", (through,))
                self._measure()

    def quarantine(self) -> None:
        """Rename a damaged file so that it can be salvaged, and start an empty spool."""
        self.close()
        with self._translating_errors():
            self.path.replace(self.path.with_suffix(".damaged"))
        self.bytes = 0

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
            try:
                (stored,) = db.execute("PRAGMA user_version").fetchone()
                require_known(str(self.path), stored, FORMAT)
                # EXTRA also syncs the folder, so a new file survives a power cut.
                db.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = OFF")
                db.execute(f"PRAGMA cache_size = {_CACHE_PAGES}")
                if not stored:
                    db.executescript(
                        f"PRAGMA page_size = {_PAGE_BYTES};"
                        f"BEGIN; {_TABLE}; PRAGMA user_version = {FORMAT}; COMMIT"
                    )
            except BaseException:
                db.close()
                raise
            self._db = db
        return self._db

    def _measure(self) -> int:
        query = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
        self.bytes = int(self._connection().execute(query).fetchone()[0]) * _PAGE_BYTES
        return self.bytes

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except NewerFormat as error:
            raise SpoolError(str(error)) from error
        except OSError as error:
            raise SpoolError(f"{self.path}: {error.strerror}") from error
        except sqlite3.Error as error:
            is_damage = getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPTION_CODES
            raise (Damaged if is_damage else SpoolError)(f"{self.path}: {error}") from error
