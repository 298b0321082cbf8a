# A configuration for the OpenTelemetry Collector (contrib). Point telemetry.endpoint at port 4318.
receivers:
  otlp:
    protocols:
      http: {endpoint: "0.0.0.0:4318"}

processors:
  batch: {}
  # The alerts and the dashboard tell releases apart by this label.
  transform/namespace:
    metric_statements:
      - context: datapoint
        statements:
          - set(attributes["namespace"], resource.attributes["k8s.namespace.name"])

exporters:
  # Scrape this with honor_labels, and leave telemetry.podMonitor off.
  prometheus: {endpoint: "0.0.0.0:8889", metric_expiration: 2m}
  # Replace it with your stores of traces and logs.
  debug: {}

service:
  pipelines:
    metrics: {receivers: [otlp], processors: [transform/namespace, batch], exporters: [prometheus]}
    traces: {receivers: [otlp], processors: [batch], exporters: [debug]}
    logs: {receivers: [otlp], processors: [batch], exporters: [debug]}
