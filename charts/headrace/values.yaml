image:
  # Each service's image is <repository>/<service>:<tag>.
  repository: localhost/headrace
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
  # Whole image names by service, as for a processor that has your plugins.
  overrides: {}

kafka:
  # host:port, separated by commas. Required unless demo.enabled.
  bootstrapServers: ""
  # Starts every topic, group and transactional id. Defaults to <namespace>.<release>.
  prefix: ""
  # These three are fixed at installation.
  partitions: 8
  aggregatorShards: 4
  destinationPartitions: 2
  # These two apply when a topic is made. 0 replicas is the broker's default.
  replicas: 0
  retention: 7d
  # How long a dead worker's shards wait for a new owner.
  sessionTimeout: 10s
  tls:
    enabled: false
    # A Secret with ca.crt. Without one, the public authorities are trusted.
    caSecret: ""
    # A Secret with a client certificate, and its keys for the two parts.
    clientSecret: ""
    certKey: tls.crt
    keyKey: tls.key
  sasl:
    # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. Empty is none.
    mechanism: ""
    username: ""
    # A Secret with the key `password`.
    passwordSecret: ""

redis:
  # redis://host:port or rediss://host:port. Required unless demo.enabled. It holds only status.
  url: ""
  # A Secret with the key `password`.
  passwordSecret: ""

postgresql:
  # Stored as key `dsn` of the Secret <release>-postgresql, for Destinations' dsnFrom.
  # A Destination can name a Secret of your own just as well.
  dsn: ""

operator:
  # One leads and the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}

processor:
  # More than kafka.partitions stand idle.
  replicas: 1
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  autoscaling:
    enabled: false
    minReplicas: 1
    targetCPUUtilization: 200

aggregator:
  # More than kafka.aggregatorShards stand idle.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

console:
  # It listens on its pod's loopback only: reach it with kubectl port-forward.
  enabled: true
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 1Gi}

workers:
  # For each Source's and Destination's pod, unless it has resources of its own.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# For every Headrace pod. A Source or Destination can replace nodeSelector and tolerations.
env: []
nodeSelector: {}
tolerations: []
# On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

networkPolicy:
  # Lets nothing in to the release's pods but its own.
  enabled: false
  # If any rules are given, pods reach only these, each other and DNS.
  egress: []

simulator:
  # A simulated plant behind the Service `plant`. demo.enabled turns it on too.
  enabled: false

demo:
  # Adds one Kafka, Redis and TimescaleDB each. They lose their data with their pods.
  enabled: false
  images:
    kafka: apache/kafka:4.1.0
    redis: redis:7.4
    timescale: timescale/timescaledb:2.19.3-pg17
