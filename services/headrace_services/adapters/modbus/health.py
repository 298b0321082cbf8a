"""Whether a connection that several units share counts as up."""

from collections.abc import Iterable

from headrace.connectors.adapter import Feed


class LinkHealth:
    """One dead unit behind a gateway fails its own signals, without an alarm for the link."""

    def __init__(self, feed: Feed, endpoint: str, units: Iterable[int]) -> None:
        self._feed = feed
        self._endpoint = endpoint
        self._units = frozenset(units)
        self._silent: set[int] = set()
        self._is_up = False
        self._cause: str | None = None

    def is_silent(self, unit: int) -> bool:
        return unit in self._silent

    def answered(self, unit: int) -> None:
        self._silent.discard(unit)
        if not self._is_up:
            self._is_up, self._cause = True, None
            self._feed.connected(f"polling {self._endpoint}")

    def unanswered(self, unit: int, cause: str) -> None:
        self._silent.add(unit)
        if self._silent == self._units:
            self.down(cause)

    def down(self, cause: str) -> None:
        if cause != self._cause:
            self._is_up, self._cause = False, cause
            self._feed.disconnected(cause)
