"""Receives OTLP over HTTP, as a collector does, and decodes it with the protocol's own classes."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

_REQUESTS = {
    "/v1/logs": ExportLogsServiceRequest,
    "/v1/metrics": ExportMetricsServiceRequest,
    "/v1/traces": ExportTraceServiceRequest,
}


def _plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Receiver:
    def __init__(self):
        received = self._received = {path: [] for path in _REQUESTS}

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if self.headers.get("Content-Encoding") == "gzip":
                    body = gzip.decompress(body)
                received[self.path].append(_REQUESTS[self.path].FromString(body))
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def spans(self):
        return [
            SimpleNamespace(
                name=span.name,
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                attributes=_plain(span.attributes),
                process=process,
            )
            for process, span in self._items("/v1/traces", "resource_spans", "scope_spans", "spans")
        ]

    def logs(self):
        found = self._items("/v1/logs", "resource_logs", "scope_logs", "log_records")
        return [
            SimpleNamespace(text=each.body.string_value, trace=each.trace_id.hex(), process=process)
            for process, each in found
        ]

    def series(self, metric):
        """The labels and the latest value of each series, from every process."""
        latest = {}
        found = self._items("/v1/metrics", "resource_metrics", "scope_metrics", "metrics")
        for process, each in found:
            if each.name == metric:
                for point in getattr(each, each.WhichOneof("data")).data_points:
                    labels = _plain(point.attributes)
                    key = process["service.instance.id"], frozenset(labels.items())
                    latest[key] = labels, getattr(point, point.WhichOneof("value"))
        return list(latest.values())

    def total(self, metric, **labels):
        return sum(value for own, value in self.series(metric) if labels.items() <= own.items())

    def _items(self, path, resources, scopes, items):
        for request in list(self._received[path]):
            for resource in getattr(request, resources):
                process = _plain(resource.resource.attributes)
                for scope in getattr(resource, scopes):
                    yield from ((process, item) for item in getattr(scope, items))
