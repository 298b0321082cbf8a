"""Serves stored series over HTTP, to each tenant its own."""

from headrace_services.timeseries_reader.service import PREFIX, reading, serve

__all__ = ["PREFIX", "reading", "serve"]
