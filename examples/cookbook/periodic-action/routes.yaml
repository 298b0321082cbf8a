# Every 10 s, the latest level and pump state, however often they report. At 30 s the level is 22
# s old, so it is left out.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: tank-state}
spec:
  inputs:
    - {name: level, subscribe: [plant/tank/level]}
    - {name: pump, subscribe: [plant/tank/pump]}
  forwarder:
    name: snapshot
    period: 10s
    onData: false
    properties: {maxAge: 20s}
  outputs: [{topic: plant/tank/state}]
