"""Turns the bus's records into the engine's messages."""

from collections.abc import Iterable

from headrace.bus.protocol import Record
from headrace.bus.records import CONTROL_KEY, NUMBER, marked_version, read_message, salvage
from headrace.engine.results import BUS, Count, Results
from headrace.engine.state import Table
from headrace.messages.message import Message
from headrace.messages.refusal import Refused
from headrace.runtime.checkpoint import Checkpoint

_REMEMBERED_SENDERS = 100_000


class Intake:
    def __init__(self, checkpoint: Checkpoint, results: Results) -> None:
        self._checkpoint, self._results = checkpoint, results
        self._numbers: Table[tuple[int, bytes], int] = checkpoint.table(
            "senders", tuple[int, bytes], int
        )
        self.now = checkpoint.facts.rows.get("time", 0)
        """Log time. It never goes back, though a new partition leader's clock may."""

    def take(self, runs: Iterable[tuple[int, list[Record]]]) -> tuple[list[Message], int]:
        """The messages, and the plan version if the last record is a marker."""
        batch: list[Message] = []
        now, marked = self.now, 0
        for partition, records in runs:
            for record in records:
                if record.timestamp > now:
                    now = record.timestamp
                if record.key == CONTROL_KEY:
                    continue
                headers = dict(record.headers)
                try:
                    message = read_message(record, headers, now, len(batch))
                except Refused as refusal:
                    self._results.refuse(BUS, salvage(record), refusal)
                    continue
                if NUMBER in headers and self._is_repeat(partition, headers[NUMBER]):
                    self._results.count(message.origin or BUS, Count.REPEATED)
                else:
                    batch.append(message)
            self._checkpoint.positions.put(partition, records[-1].offset + 1)
            marked = marked_version(records[-1])
        self.now = now
        self._checkpoint.facts.put("time", now)
        while len(self._numbers.rows) > _REMEMBERED_SENDERS:
            self._numbers.pop(next(iter(self._numbers.rows)))
        return batch, marked

    def _is_repeat(self, partition: int, numbered: bytes | None) -> bool:
        """An adapter that cannot tell whether a send arrived sends it again, under its number."""
        sender, _, digits = (numbered or b"").rpartition(b":")
        if not digits.isdigit() or len(digits) > 18 or len(sender) > 256:
            return False
        key, number = (partition, sender), int(digits)
        if number <= self._numbers.rows.get(key, -1):
            return True
        self._numbers.put(key, number)
        return False
