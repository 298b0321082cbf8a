"""What the adapter blocks of a Source share."""

from typing import Annotated

from pydantic import Field

from headrace.messages.topics import CLASSES, as_level
from headrace.resources.base import Duration, Model, checked

DAY_MS = 86_400_000


def _instance_fault(text: str) -> str | None:
    if text in CLASSES:
        return "it would be taken for the topic's class"
    return None if text and as_level(text) == text else "it must fit in one topic level"


InstanceId = Annotated[str, checked(_instance_fault, "choose a name such as line1")]
IntervalMs = Annotated[int, Field(ge=1, le=DAY_MS)]


class Publish(Model):
    """When a signal's samples become messages."""

    batch_ms: int = Field(default=0, ge=0, le=DAY_MS)
    """Collect each signal's samples for this long into one message. 0 sends them one by one."""
    refresh_every: Duration | None = None
    """Publish a value again when it has not changed for this long."""
