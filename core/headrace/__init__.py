"""Headrace: a telemetry pipeline that loses nothing in silence."""
