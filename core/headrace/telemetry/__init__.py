"""Metrics, traces and logs. The OpenTelemetry SDK is loaded only once something needs it."""
