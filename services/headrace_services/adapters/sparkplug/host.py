"""What the nodes of one connection share."""

import time
from collections import deque
from collections.abc import Callable

from headrace import Batcher, Feed, Refused
from headrace.resources.base import duration_ms
from headrace.resources.sources.sparkplug import SparkplugSource
from headrace_services.adapters.sparkplug.outbox import Outbox


class Host:
    """Gives each node the settings, the feed, and a way to ask for a rebirth."""

    def __init__(
        self,
        settings: SparkplugSource,
        feed: Feed,
        request_rebirth: Callable[[str, str], None],
        endpoint: str,
    ) -> None:
        self.feed = feed
        self.now = time.monotonic()
        """The time by which timeouts are set and checked. The adapter advances it."""
        self.outbox = Outbox(Batcher(feed, settings.publish.batch_ms))
        self.request_rebirth = request_rebirth
        """Takes a group id and a node id."""
        self.endpoint = endpoint
        self.trusts_aliases = settings.trust_aliases
        self.reorder_seconds = duration_ms(settings.reorder_timeout) / 1000
        self.rebirth_seconds = duration_ms(settings.rebirth_timeout) / 1000
        self._refusals = deque[tuple[str, bytes, Refused]]()

    @property
    def unwritten_refusals(self) -> int:
        return len(self._refusals)

    def refuse(self, topic: str, data: bytes, refusal: Refused) -> None:
        self._refusals.append((topic, data, refusal))

    async def write_refusals(self) -> None:
        while self._refusals:
            await self.feed.refuse(*self._refusals[0])
            self._refusals.popleft()
