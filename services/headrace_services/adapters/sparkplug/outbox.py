"""Publishes the readings of many messages together."""

from headrace import Batcher, GoodValue, Sample, Signal


class Outbox:
    """Holds good values until `flush`, or until another sample would overtake them."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._values: list[GoodValue] = []

    def hold(self, value: GoodValue) -> None:
        self._values.append(value)

    def add(self, signal: Signal, sample: Sample) -> None:
        self.flush()
        self._batcher.add(signal, sample)

    def flush(self) -> None:
        if values := self._values:
            self._values = []
            self._batcher.add_values(values)

    def close(self) -> None:
        """Flush, and also send the batches that `publish.batchMs` keeps open."""
        self.flush()
        self._batcher.close()
