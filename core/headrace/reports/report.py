"""What one shard or adapter says about itself, once a second."""

from enum import StrEnum

import msgspec


class Reason(StrEnum):
    """Why a resource or a worker is as it is."""

    RUNNING = "Running"
    STARTING = "Starting"
    NO_REPORTS = "NoReports"
    APPLYING = "Applying"
    DISABLED = "Disabled"
    BUS_UNAVAILABLE = "BusUnavailable"
    DISCONNECTED = "Disconnected"
    WRITE_FAILED = "WriteFailed"
    WORKER_FAILED = "WorkerFailed"


class Activity(msgspec.Struct, rename="camel", omit_defaults=True):
    """What a worker has done for one resource."""

    counts: dict[str, int] = {}
    rates: dict[str, float] = {}
    """Each count's increase per second, lately."""
    last_error: str = ""
    open_windows: int = 0
    unrouted_topic: str = ""
    trouble: tuple[str, str] | None = None
    """A reason and a message, where data cannot flow for this resource though its worker runs."""
    failing: dict[str, str] = {}
    """The first few parts that give nothing good, such as signals or inputs, with their causes."""


class Report(msgspec.Struct, rename="camel", omit_defaults=True):
    worker: str
    """A service's name, or the Source or Destination that the worker serves."""
    shard: int = 0
    shards: int = 1
    version: int = 0
    """The plan version that is in effect, and would be after a crash."""
    reason: str = Reason.STARTING.value
    message: str = ""
    lag: int = 0
    position: int = 0
    """For a Destination, the offset up to which its writer has been given the stream."""
    activity: dict[str, Activity] = {}

    @property
    def key(self) -> str:
        return f"{self.worker}/{self.shard}"

    def set_state(self, reason: Reason, message: str = "") -> None:
        self.reason, self.message = reason.value, message
