{{- define "headrace.demoKafka" -}}
# Not the image's own entry point, which writes to the root file system.
command: [sh, -ec]
args:
  - |
    printenv SETTINGS >/tmp/server.properties
    export CLASSPATH='/opt/kafka/libs/*'
    java kafka.tools.StorageTool format --ignore-formatted --cluster-id aGVhZHJhY2UtZGVtby0wMQ --config /tmp/server.properties
    exec java -Xmx512m -Dlog4j2.level=INFO kafka.Kafka /tmp/server.properties
env:
  - name: SETTINGS
    value: |
      process.roles=broker,controller
      node.id=1
      controller.quorum.voters=1@127.0.0.1:9093
      controller.listener.names=CONTROLLER
      listeners=PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      advertised.listeners=PLAINTEXT://{{ include "headrace.name" . }}-kafka.{{ .Release.Namespace }}.svc:9092
      log.dirs=/var/lib/kafka/data/log
      offsets.topic.num.partitions=1
      offsets.topic.replication.factor=1
      transaction.state.log.num.partitions=1
      transaction.state.log.replication.factor=1
      transaction.state.log.min.isr=1
      group.initial.rebalance.delay.ms=0
{{- end }}

{{- define "headrace.demoTimescale" -}}
env:
  - name: POSTGRES_PASSWORD
    valueFrom:
      secretKeyRef: {name: {{ include "headrace.name" . }}-postgresql, key: demoPassword}
  # initdb must own its folder, which it cannot if that is the mount itself.
  - {name: PGDATA, value: /var/lib/postgresql/data/demo}
  # Tuning would size the server to the whole node.
  - {name: NO_TS_TUNE, value: "true"}
  - {name: TIMESCALEDB_TELEMETRY, value: "off"}
{{- end }}

{{- if .Values.demo.enabled }}
{{- $images := .Values.demo.images }}
{{ include "headrace.demoServer" (dict "root" . "component" "kafka" "image" $images.kafka "user" 1000
  "ports" (list 9092) "scratch" (list "/var/lib/kafka/data") "container" (include "headrace.demoKafka" . | fromYaml)) }}
---
{{ include "headrace.demoServer" (dict "root" . "component" "redis" "image" $images.redis "user" 999
  "ports" (list 6379) "container" (dict "command" (list "redis-server" "--save" "" "--protected-mode" "no" "--dir" "/tmp"))) }}
---
{{ include "headrace.demoServer" (dict "root" . "component" "timescale" "image" $images.timescale "user" 70
  "ports" (list 5432) "scratch" (list "/var/lib/postgresql/data" "/var/run/postgresql")
  "container" (include "headrace.demoTimescale" . | fromYaml)) }}
{{- end }}
