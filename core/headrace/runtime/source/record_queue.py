"""The records that a publisher holds in memory."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from headrace.bus.protocol import Outgoing


class RecordQueue:
    """Keeps a running total of sizes, so that taking a batch costs nothing for each record."""

    def __init__(self) -> None:
        self.bytes = 0
        """The size of the keys and values."""
        self._records: list[Outgoing] = []
        self._totals = [0]
        """The bytes that were ever added before each record, and after the last."""

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Outgoing]:
        return iter(self._records)

    def extend(self, records: Iterable[Outgoing]) -> int:
        """Add records, and return their size."""
        totals = self._totals
        total = before = totals[-1]
        for record in records:
            total += len(record.key) + len(record.value or b"")
            totals.append(total)
            self._records.append(record)
        self.bytes += total - before
        return total - before

    def oldest(self, max_records: int, full_bytes: int) -> list[Outgoing]:
        """Return the first records, up to the one with which they reach `full_bytes`."""
        count = bisect_left(self._totals, self._totals[0] + full_bytes, lo=1)
        return self._records[: min(count, max_records)]

    def drop(self, count: int) -> int:
        """Remove the first records, and return their size."""
        size = self._totals[count] - self._totals[0]
        del self._records[:count], self._totals[:count]
        self.bytes -= size
        return size
