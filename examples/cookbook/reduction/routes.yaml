# Less data for a thin link: a value passes when it has moved by over 0.5 since the last one
# passed, when its quality changes, or after a minute. Only the signal and its samples are kept.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: thinned}
spec:
  subscribe: ["ecv1/+/+/+/data/#"]
  pipeline:
    - deadband: {absolute: 0.5, heartbeat: 1m}
    - project: {keep: [signal, samples]}
  outputs: [{}]
