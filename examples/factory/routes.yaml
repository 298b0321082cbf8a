# Every reading, as it came.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata:
  name: raw
spec:
  subscribe: ["ecv1/+/+/+/data/#"]
  outputs:
    - destination: readings
---
# One row for each signal and five seconds.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata:
  name: rollup
spec:
  subscribe: ["ecv1/+/+/+/data/#"]
  pipeline:
    - filter: {quality: GOOD}
    - aggregate: {window: 5s, fn: [avg, min, max, count]}
  outputs:
    - destination: rollups
