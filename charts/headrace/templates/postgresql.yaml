{{- if or .Values.postgresql.dsn .Values.demo.enabled }}
{{- $name := include "headrace.name" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headrace.metadata" (dict "root" . "component" "postgresql") | nindent 2 }}
stringData:
  {{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-postgresql" $name) }}
  {{- $password := dig "data" "demoPassword" "" $kept | b64dec | default (randAlphaNum 24) }}
  dsn: {{ .Values.postgresql.dsn | default (printf "postgresql://postgres:%s@%s-timescale:5432/postgres" $password $name) | quote }}
  {{- if .Values.demo.enabled }}
  demoPassword: {{ quote $password }}
  {{- end }}
{{- end }}
