"""Puts the session, the subscriptions and the batcher together."""

from contextlib import closing

from asyncua.ua.uaerrors import UaError

from headrace.connectors.adapter import Feed
from headrace.connectors.batching import Batcher
from headrace.resources.opcua import OpcUa
from headrace.tasks import run_together
from headrace_services.adapters.opcua.monitoring import Monitoring
from headrace_services.adapters.opcua.session import Session, describe_failure
from headrace_services.adapters.opcua.subscription import Subscription


class OpcUaAdapter:
    """Raises ConnectionError when the session is in doubt, so that the next one starts clean."""

    def __init__(self, settings: OpcUa) -> None:
        self._settings = settings
        self._is_open = False

    async def run(self, feed: Feed) -> None:
        session = Session(self._settings)
        with closing(Batcher(feed, self._settings.publish.batch_ms)) as batcher:
            try:
                await run_together(
                    self._collect(session, feed, batcher), session.raise_on_failure()
                )
            except (OSError, UaError) as error:
                what = "lost the connection to" if self._is_open else "cannot connect to"
                raise ConnectionError(
                    f"{what} {self._settings.endpoint}: {describe_failure(error)}"
                ) from error
            finally:
                await session.close()

    async def _collect(self, session: Session, feed: Feed, batcher: Batcher) -> None:
        await session.open()
        self._is_open = True
        subscriptions = [
            Subscription(
                f"subscriptions[{spec.id or index}]", spec, self._settings, session, feed, batcher
            )
            for index, spec in enumerate(self._settings.subscriptions)
        ]
        await Monitoring(session, subscriptions, feed, self._settings.endpoint).run()
