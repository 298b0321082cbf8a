"""Runs the embedded bus's write transactions within its limits and its disk."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from headrace.bus.sqlite.consumers import Positions
from headrace.bus.sqlite.disk import Disk, Pages, Reserve, can_shrink
from headrace.bus.sqlite.log import DiskFull, Log
from headrace.bus.sqlite.retention import Cause, Limits, Retention
from headrace.bus.sqlite.schema import KEPT_WAL_BYTES
from headrace.messages.limits import MIB

T = TypeVar("T")

SMALLEST_MAX_BYTES = 16 * MIB
FLOOR_BYTES = 4 * MIB
"""What the file leaves free, on its disk and within `max_bytes`, for the WAL."""
_COMMIT_HEADROOM_BYTES = 8 * MIB
_PLENTY_BYTES = 1024 * MIB
_NO_CEILING_PAGES = 2**32 - 2
_STEP_BYTES = MIB // 4
_MAX_EVICTED_BYTES = 32 * MIB
_KEPT_BYTES = 64 * MIB
# Rewriting the file holds up every writer, so it is done only if it takes a few seconds at most.
_MAX_REWRITTEN_BYTES = 64 * MIB


def room_for_blocks(max_bytes: int, other_bytes: int) -> int:
    """Return what a limit leaves for messages. However large the state is, they keep a share."""
    allowed = max_bytes - FLOOR_BYTES
    return max(allowed - other_bytes, allowed // 4)


def _kept_bytes(disk: Disk) -> int:
    """Return the size below which a full disk takes no records from the bus. It would not help."""
    return min(_KEPT_BYTES, disk.size // 4)


class Space:
    """Makes room for each transaction, by dropping records if it must. For one thread at a time."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._db = log.db
        self._reserve = Reserve(log.path)
        self._has_ceiling = False
        self._may_have_rows = True
        self.retention = Retention(log)

    def transact(self, change: Callable[[], T], *, is_input: bool = False) -> T:
        """Run a write transaction. On a full disk, make room and run it again.

        With `is_input` it is refused if it would leave the shards no room to commit.
        """
        try:
            return self._attempt(change, is_input)
        except DiskFull:
            self._reserve.release()
        wanted = _STEP_BYTES
        self._free_pages(wanted)
        while True:
            try:
                return self._attempt(change, is_input)
            except DiskFull:
                is_wal_stuck = Disk.of(self._log.path).free < _STEP_BYTES // 2
                has_freed = self._free_pages(wanted)
                # Free pages are of no use if it is the WAL that cannot grow.
                may_shrink = Pages.of(self._db).free > (self._headroom() if is_input else 0)
                has_shrunk = is_wal_stuck and may_shrink and self._shrink()
                if not has_freed and not has_shrunk:
                    self._hold_headroom()
                    raise
                wanted = min(2 * wanted, _COMMIT_HEADROOM_BYTES)

    def keep_within_limits(self) -> bool:
        """Take a step towards the limits, within a transaction. Return whether more is needed."""
        limits = self.retention.limits()
        if self.retention.is_due(limits):
            self.retention.expire(limits)
            # A process that was killed may have left some.
            self._db.execute("DELETE FROM padding")
            self._reserve.adjust()
        return self._evict_excess(limits) or self.retention.has_more

    def tidy(self) -> bool:
        """Take a step of the work that no append needs. Return whether there is more."""
        limits = self.retention.limits()
        if self._may_have_rows:
            self._may_have_rows = self.transact(self._log.convert_rows)
            return True
        is_due = self.retention.is_due(limits) or self._excess(limits)
        if is_due and self.transact(self.keep_within_limits):
            return True
        if limits.max_bytes is not None:
            self._truncate_wal()
        used, free = Pages.of(self._db)
        if not can_shrink(self._db):
            return self._rewrite(used)
        # A bus in a steady state uses its free pages again at once.
        is_too_large = limits.max_bytes is not None and used + free > limits.max_bytes - MIB
        is_sparse = free > max(2 * _COMMIT_HEADROOM_BYTES, used // 8)
        return (is_too_large or is_sparse) and self._shrink()

    def _attempt(self, change: Callable[[], T], is_input: bool) -> T:
        with self._log.transaction(writing=True):
            self._set_ceiling()
            result = change()
            if is_input and self._has_ceiling:
                spare = self._growth() + Pages.of(self._db).free
                if spare < _COMMIT_HEADROOM_BYTES and spare < self._headroom():
                    raise DiskFull(f"{self._log.path}: the disk is full")
            return result

    def _headroom(self) -> int:
        """Return the room to leave for the outputs of what is unread, or it could never be read."""
        unread = sum(map(Positions(self._db).unread_bytes, self._log.all_partitions()))
        return min(unread, _COMMIT_HEADROOM_BYTES)

    def _hold_headroom(self) -> None:
        """Bring the headroom into the file, before the spools take the rest of the disk."""
        wanted = self._headroom()
        if self._growth() < _STEP_BYTES or Pages.of(self._db).free >= wanted:
            return
        pad = partial(self._db.execute, "INSERT INTO padding VALUES (randomblob(?))")
        with suppress(DiskFull):
            for _ in range(wanted // _STEP_BYTES + 1):
                self._attempt(partial(pad, (_STEP_BYTES,)), False)
        with self._log.transaction(writing=True):
            self._db.execute("DELETE FROM padding")

    def _growth(self) -> int:
        """Return how far the file may grow: the disk must be able to take the new pages twice.

        They go to the WAL first. If they then did not fit in the file, the WAL could never be
        emptied, and nothing could be deleted.
        """
        return max(0, Disk.of(self._log.path).free - FLOOR_BYTES) // 2

    def _set_ceiling(self) -> None:
        if (growth := self._growth()) < _PLENTY_BYTES:
            (page_size,) = self._db.execute("PRAGMA page_size").fetchone()
            size = self._log.path.stat().st_size + growth
            self._db.execute(f"PRAGMA max_page_count = {max(1, size // page_size)}")
            self._has_ceiling = True
        else:
            self._lift_ceiling()

    def _lift_ceiling(self) -> None:
        if self._has_ceiling:
            self._db.execute(f"PRAGMA max_page_count = {_NO_CEILING_PAGES}")
            self._has_ceiling = False

    def _excess(self, limits: Limits) -> int:
        """Return how many bytes of blocks must go for the file to be within its limit."""
        if limits.max_bytes is None:
            return 0
        used = Pages.of(self._db).used
        if used <= limits.max_bytes - FLOOR_BYTES:
            return 0
        partitions = self._log.all_partitions()
        # Rows of format 1 are about to shrink many times over.
        if any(self._log.oldest_row(partition) is not None for partition in partitions):
            return 0
        block_bytes = sum(partition.bytes for partition in partitions)
        return max(0, block_bytes - room_for_blocks(limits.max_bytes, used - block_bytes))

    def _evict_excess(self, limits: Limits) -> bool:
        if not (excess := self._excess(limits)):
            return False
        self.retention.evict(min(excess, _MAX_EVICTED_BYTES), Cause.MAX_DISK, unread_too=True)
        return excess > _MAX_EVICTED_BYTES

    def _free_pages(self, wanted_bytes: int) -> bool:
        """Free pages without dropping a record that is unread and within retention."""
        self._checkpoint()
        before = Pages.of(self._db).used
        with suppress(DiskFull):
            while before - Pages.of(self._db).used < wanted_bytes:
                with self._log.transaction(writing=True):
                    # Deleting can add a page first, which the disk's floor has room for.
                    self._lift_ceiling()
                    if not self._free_step():
                        break
                self._checkpoint()
        return Pages.of(self._db).used < before

    def _free_step(self) -> bool:
        used = Pages.of(self._db).used
        self.retention.expire(self.retention.limits())
        if Pages.of(self._db).used < used or self._log.convert_rows():
            return True
        spare = min(_STEP_BYTES, used - _kept_bytes(Disk.of(self._log.path)))
        return self.retention.evict(spare, Cause.DISK_FULL, unread_too=False) > 0

    def _shrink(self) -> bool:
        """Give some free pages back to the disk. Return whether it did."""
        before = Pages.of(self._db).free
        is_tight = Disk.of(self._log.path).free < FLOOR_BYTES
        try:
            # A script, because a statement would be stepped only once, which frees one page.
            self._db.executescript(f"PRAGMA incremental_vacuum({64 if is_tight else 256})")
        except sqlite3.Error as error:
            if not isinstance(self._log.translate(error), DiskFull):
                raise
        self._checkpoint()
        return Pages.of(self._db).free < before

    def _rewrite(self, used: int) -> bool:
        """Rewrite a file that was made in format 1, which cannot shrink in any other way."""
        has_room = Disk.of(self._log.path).free > 2 * used + FLOOR_BYTES
        if used > _MAX_REWRITTEN_BYTES or not has_room:
            return False
        self._db.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
        self._checkpoint()
        return can_shrink(self._db)

    def _truncate_wal(self) -> None:
        """Empty a WAL that grew behind a slow reader. SQLite would wait for further writes."""
        if Path(f"{self._log.path.resolve()}-wal").stat().st_size <= KEPT_WAL_BYTES:
            return
        (timeout,) = self._db.execute("PRAGMA busy_timeout").fetchone()
        # Waiting for that reader would hold up every writer.
        self._db.execute("PRAGMA busy_timeout = 0")
        with suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        self._db.execute(f"PRAGMA busy_timeout = {timeout}")

    def _checkpoint(self) -> None:
        """Move the WAL into the file, so that the next transaction writes it from its start."""
        with suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
