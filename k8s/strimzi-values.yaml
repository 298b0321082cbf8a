# For the cluster in strimzi.yaml, which makes both Secrets.
kafka:
  bootstrapServers: bus-kafka-bootstrap:9093
  tls: {enabled: true, caSecret: bus-cluster-ca-cert}
  sasl: {mechanism: SCRAM-SHA-512, username: headrace, passwordSecret: headrace}
redis:
  url: redis://redis:6379
