{{- define "headrace.telemetryEnv" -}}
{{- $telemetry := .Values.telemetry | default dict -}}
- {name: HEADRACE_LOG_FORMAT, value: {{ $telemetry.logFormat | default "json" | quote }}}
- {name: HEADRACE_LOG_LEVEL, value: {{ $telemetry.logLevel | default "info" | quote }}}
{{- with $telemetry.endpoint }}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ dig "traceRatio" 0.001 $telemetry | quote }}}
- name: OTEL_RESOURCE_ATTRIBUTES
  value: service.namespace={{ $.Release.Namespace }},k8s.namespace.name={{ $.Release.Namespace }}
{{- with $telemetry.headersSecret }}
- name: OTEL_EXPORTER_OTLP_HEADERS
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: headers}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes root and component. */}}
{{- define "headrace.monitoringMetadata" -}}
{{ include "headrace.metadata" . }}
{{- range $key, $value := .root.Values.telemetry.labels }}
  {{ quote $key }}: {{ quote $value }}
{{- end }}
{{- end }}
