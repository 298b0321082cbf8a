apiVersion: headrace.dev/v1alpha1
kind: Route
metadata:
  name: store
spec:
  subscribe: ["ecv1/+/ngsi-ld/#", "ecv1/+/weather/#"]
  outputs:
    - destination: datahub
---
apiVersion: headrace.dev/v1alpha1
kind: Destination
metadata:
  name: datahub
spec:
  timescale:
    layout: datahub
    dsnFrom: {secretKeyRef: {name: headrace-postgresql, key: dsn}}
