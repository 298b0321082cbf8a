{{- $shared := dict "root" . "service" "operator" "resources" .Values.operator.resources "once" true }}
{{- $uninstall := merge (dict "component" "uninstall" "args" (list "serve" "uninstall") "usesApi" true) $shared }}
{{- $test := merge (dict "component" "test" "args" (list "serve" "self-test")) $shared }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "headrace.metadata" $uninstall | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels:
        {{- include "headrace.selector" $uninstall | nindent 8 }}
    spec:
      {{- include "headrace.pod" $uninstall | nindent 6 }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "headrace.metadata" $test | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "headrace.pod" $test | nindent 2 }}
