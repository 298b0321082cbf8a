"""The embedded bus: one SQLite file, shared by the processes of one machine."""

from headrace.bus.sqlite.bus import SqliteBus

__all__ = ["SqliteBus"]
