"""Publishes one object's readings, whether they were polled or notified."""

from headrace import Batcher, Feed, Signal
from headrace.connectors.fleet import of_device
from headrace.connectors.polled.points import PolledPoint, Response, change_filter
from headrace.messages.values import Json
from headrace.resources.sources.bacnet import Bacnet, ObjectId
from headrace_services.adapters.bacnet.device import Property, Ref, endpoint_of
from headrace_services.adapters.bacnet.survey import Description
from headrace_services.adapters.bacnet.values import Failure, Result, flagged, present_value


class Point(PolledPoint):
    def __init__(
        self,
        object_id: ObjectId,
        description: Description,
        device: str,
        settings: Bacnet,
        feed: Feed,
        batcher: Batcher,
    ) -> None:
        name = description.metadata.name
        signal = Signal(
            str(object_id),
            name or str(object_id),
            str(object_id),
            endpoint_of(settings),
            {"objectType": object_id.type_name, "instance": object_id.instance},
            description.metadata.overlaid(settings.metadata),
            label=f"{object_id} {name}" if name else None,
        )
        changes = change_filter(
            None, settings.publish, settings.publish_mode, settings.poll_interval_ms
        )
        super().__init__(of_device(device, signal), changes, feed, batcher)
        self.id = object_id
        self.description = description
        self.refs = Ref(object_id, Property.PRESENT_VALUE), Ref(object_id, Property.STATUS_FLAGS)
        self.is_subscribed = False
        """Whether notifications are known to arrive. Until the first one, the object is polled."""
        self.subscribe_at = 0.0
        self.notifications = 0
        self.was_flagged = False
        self._notified: Json | Failure = None

    def notify(self, value: Result, flags: Result, response: Response) -> None:
        self.notifications += 1
        self.is_subscribed = True
        self._notified = self._accept(value, flags, response)

    def poll(self, value: Result, flags: Result, response: Response) -> None:
        reading = self._accept(value, flags, response)
        if self.is_subscribed and self._should_have_been_notified(reading):
            self.resubscribe()

    def resubscribe(self) -> None:
        self.is_subscribed = False
        self.subscribe_at = 0

    def _accept(self, value: Result, flags: Result, response: Response) -> Json | Failure:
        flag = flagged(flags)
        self.was_flagged = flag is not None
        reading = flag or present_value(self.id, value)
        if isinstance(reading, Failure):
            self.fail(reading.cause, response.read_at, reading.reason)
        else:
            self.take(reading, response)
        return reading

    def _should_have_been_notified(self, reading: Json | Failure) -> bool:
        last = self._notified
        if reading == last:
            return False
        if isinstance(reading, int | float) and isinstance(last, int | float):
            return abs(reading - last) >= self.description.cov_increment
        return True
