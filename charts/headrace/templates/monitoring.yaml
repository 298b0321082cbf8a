{{- $pods := dict "matchLabels" (include "headrace.releaseLabels" . | fromYaml) }}
{{- with .Values.telemetry }}
{{- if .podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "headrace.monitoringMetadata" (dict "root" $ "component" "metrics") | nindent 2 }}
spec:
  selector: {{ toJson $pods }}
  podMetricsEndpoints:
    - port: health
{{- end }}
{{- if .alertRules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "headrace.monitoringMetadata" (dict "root" $ "component" "alerts") | nindent 2 }}
spec:
  {{- /* Each release alerts for its own namespace only. */}}
  {{- $.Files.Get "monitoring/alerts.yaml" | replace "namespace=~\".*\"" (printf "namespace=%q" $.Release.Namespace) | nindent 2 }}
{{- end }}
{{- if .dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headrace.monitoringMetadata" (dict "root" $ "component" "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  headrace.json: {{ $.Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
{{- if and .scrapeFrom $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" (dict "root" $ "component" "scraping") | nindent 2 }}
spec:
  podSelector: {{ toJson $pods }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .scrapeFrom }}
      ports: [{port: 8081}]
{{- end }}
{{- end }}
