{{- $platform := dict "telemetry-worker" "telemetryWorker" "timeseries-reader" "timeseriesReader" }}
{{- range $service := list "operator" "processor" "aggregator" "console" "telemetry-worker" "timeseries-reader" }}
{{- $own := get $.Values (get $platform $service | default $service) | default dict }}
{{- $scope := dict "root" $ "component" $service "service" $service "resources" $own.resources "usesApi" (eq $service "operator") "takesRequests" (hasKey $platform $service) }}
{{- $autoscaled := dig "autoscaling" "enabled" false $own }}
{{- if dig "enabled" true $own }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headrace.metadata" $scope | nindent 2 }}
spec:
  {{- if not $autoscaled }}
  replicas: {{ dig "replicas" 1 $own }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "headrace.selector" $scope | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headrace.selector" $scope | nindent 8 }}
    spec:
      {{- include "headrace.pod" $scope | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "headrace.selector" $scope | nindent 14 }}
{{- if hasKey $own "replicas" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "headrace.metadata" $scope | nindent 2 }}
spec:
  maxUnavailable: 1
  # While Kafka is away no pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headrace.selector" $scope | nindent 6 }}
{{- end }}
{{- if $autoscaled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "headrace.metadata" $scope | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "headrace.name" $ }}-{{ $service }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $.Values.kafka.partitions }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.targetCPUUtilization }}}
{{- end }}
{{- end }}
{{- end }}
