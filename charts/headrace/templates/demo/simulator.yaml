{{- if or .Values.simulator.enabled .Values.demo.enabled }}
{{ include "headrace.demoServer" (dict "root" . "component" "simulator" "serviceName" "plant" "user" 65532
  "image" (include "headrace.image" (dict "root" . "service" "simulator")) "ports" (list 4840 5020 1026 8090)) }}
{{- end }}
