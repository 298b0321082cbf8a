"""The tables of the embedded bus, and the upgrade of a file of format 1.

Format 1 has a row in `records` for each record. Format 2 keeps such rows for compacted streams, and
`blocks` for the others. The upgrade only adds tables, so it needs little time and space, whatever
the file's size. Readers take old rows as they are, until `Log.convert_rows` makes blocks of them.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from headrace.errors import SetupError, require_known
from headrace.locks import take_lock
from headrace.messages.limits import MIB

FORMAT = 2
DEFAULT_RETENTION_MS = 7 * 24 * 3_600_000
KEPT_WAL_BYTES = MIB
CHECKPOINT_PAGES = 100
_LOCK_SECONDS = 30
_UPGRADE_LOCK_SECONDS = 3

_FORMAT_1 = """
CREATE TABLE partitions (
    id INTEGER PRIMARY KEY, stream TEXT NOT NULL, number INTEGER NOT NULL,
    compacted INTEGER NOT NULL, first INTEGER NOT NULL DEFAULT 0, next INTEGER NOT NULL DEFAULT 0,
    time INTEGER NOT NULL DEFAULT 0, UNIQUE (stream, number));
CREATE TABLE records (
    partition INTEGER NOT NULL, offset INTEGER NOT NULL, time INTEGER NOT NULL,
    key BLOB, value BLOB, headers BLOB NOT NULL, compacted INTEGER NOT NULL);
CREATE UNIQUE INDEX in_order ON records (partition, offset);
CREATE UNIQUE INDEX latest_only ON records (partition, key) WHERE compacted;
CREATE TABLE claims (shard TEXT PRIMARY KEY, epoch INTEGER NOT NULL);
"""
_TO_FORMAT_2 = f"""
-- `time` is the earliest log time in the block.
CREATE TABLE blocks (
    partition INTEGER NOT NULL, first INTEGER NOT NULL, next INTEGER NOT NULL,
    time INTEGER NOT NULL, data BLOB NOT NULL);
CREATE UNIQUE INDEX blocks_in_order ON blocks (partition, next);
-- `bytes` is the size of the partition's blocks. Those from the offset `tail` on are not full, and
-- hold `tail_bytes` before compression.
ALTER TABLE partitions ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE partitions ADD COLUMN tail INTEGER NOT NULL DEFAULT 0;
ALTER TABLE partitions ADD COLUMN tail_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE partitions SET tail = next;

CREATE TABLE limits (retention_ms INTEGER NOT NULL, max_bytes INTEGER);
INSERT INTO limits VALUES ({DEFAULT_RETENTION_MS}, NULL);
CREATE TABLE consumers (
    name TEXT NOT NULL, partition INTEGER NOT NULL, state_partition INTEGER NOT NULL,
    key BLOB NOT NULL);
CREATE TABLE dropped (
    cause TEXT PRIMARY KEY, records INTEGER NOT NULL, unread INTEGER NOT NULL) WITHOUT ROWID;
-- Filled and emptied again, to take free pages from a disk that is filling up.
CREATE TABLE padding (data BLOB);

CREATE TABLE uptime (ms INTEGER NOT NULL, wall_ms INTEGER, monotonic_ms INTEGER);
INSERT INTO uptime (ms) VALUES (0);
CREATE TABLE past_ends (
    partition INTEGER NOT NULL, next INTEGER NOT NULL, uptime_ms INTEGER NOT NULL,
    PRIMARY KEY (partition, next)) WITHOUT ROWID;
-- Format 1 has only timestamps, which never fall. A sample of them spares a scan of the whole file.
WITH RECURSIVE thousandths (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM thousandths WHERE n < 1000)
INSERT OR IGNORE INTO past_ends
SELECT p.id, r.offset + 1, r.time - p.time FROM partitions p CROSS JOIN thousandths
CROSS JOIN records r
ON r.partition = p.id AND r.offset = p.first + (p.next - 1 - p.first) * n / 1000;
PRAGMA user_version = 2;
"""


def prepare(path: Path) -> None:
    """Create the file, or bring it to the latest format. Raises `SetupError`."""
    # Switching to WAL fails at once, without waiting, if another process is doing the same.
    with path.with_suffix(".setup").open("w") as lock:
        take_lock(lock)
        with closing(_open(path, _LOCK_SECONDS)) as db:
            (stored,) = db.execute("PRAGMA user_version").fetchone()
            require_known(str(path), stored, FORMAT)
            if not stored:
                db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(f"BEGIN; {_FORMAT_1} {_TO_FORMAT_2} COMMIT")
        if stored == 1:
            _upgrade(path)


def connect(path: Path) -> sqlite3.Connection:
    """Open a prepared file. Each commit is synced to disk."""
    db = _open(path, _LOCK_SECONDS)
    db.executescript(
        f"""
        PRAGMA synchronous = FULL;
        PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES};
        PRAGMA journal_size_limit = {KEPT_WAL_BYTES};
        -- Some builds overwrite what is deleted, which needs as much free disk as it frees.
        PRAGMA secure_delete = OFF;
        """
    )
    return db


def _upgrade(path: Path) -> None:
    """Upgrade with the file to itself, as an earlier release would skip blocks in silence."""
    with closing(_open(path, _UPGRADE_LOCK_SECONDS)) as db:
        try:
            db.executescript(
                f"""
                PRAGMA locking_mode = EXCLUSIVE;
                PRAGMA journal_mode = WAL;
                BEGIN IMMEDIATE; {_TO_FORMAT_2} COMMIT
                """
            )
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise SetupError(
                f"cannot upgrade {path}: an earlier release is using it. Stop that first"
            ) from error


def _open(path: Path, lock_seconds: float) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=lock_seconds, isolation_level=None, check_same_thread=False
    )
