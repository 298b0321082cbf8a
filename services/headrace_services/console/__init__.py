"""The HTTP API through which people look at and steer an installation."""

from headrace_services.console.server import serve

__all__ = ["serve"]
