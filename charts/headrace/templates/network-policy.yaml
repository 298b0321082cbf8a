{{- if .Values.networkPolicy.enabled }}
{{- $release := dict "podSelector" (dict "matchLabels" (include "headrace.releaseLabels" . | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" (dict "root" . "component" "pods") | nindent 2 }}
spec:
  podSelector: {{ toJson $release.podSelector }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - from: [{{ toJson $release }}]
  {{- with .Values.networkPolicy.egress }}
  egress:
    - to: [{{ toJson $release }}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
