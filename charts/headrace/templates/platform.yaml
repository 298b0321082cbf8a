{{- range $service, $key := dict "telemetry-worker" "telemetryWorker" "timeseries-reader" "timeseriesReader" }}
{{- $scope := dict "root" $ "component" $service }}
{{- if dig $key "enabled" true $.Values.AsMap }}
---
apiVersion: v1
kind: Service
metadata:
  {{- merge (dict "name" (include "headrace.serviceName" $scope)) (include "headrace.metadata" $scope | fromYaml) | toYaml | nindent 2 }}
spec:
  selector:
    {{- include "headrace.selector" $scope | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: 8080}
{{- with and $.Values.networkPolicy.enabled (dig $key "allowFrom" list $.Values.AsMap) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" $scope | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headrace.selector" $scope | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson . }}
      ports: [{port: 8080}]
{{- end }}
{{- end }}
{{- end }}
{{- if not (dig "telemetryWorker" "keySecret" "" .Values.AsMap) }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-notify" (include "headrace.name" .)) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "headrace.metadata" (dict "root" . "component" "notify") | nindent 2 }}
data:
  key: {{ dig "data" "key" "" $kept | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
