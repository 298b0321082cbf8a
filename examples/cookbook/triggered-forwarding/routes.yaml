# Vibration is forwarded only while the spindle turns at 500 rpm or more.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: while-cutting}
spec:
  inputs:
    - {name: vibration, subscribe: [mill/vibration]}
    - {name: spindle, subscribe: [mill/spindle]}
  forwarder:
    name: gate
    properties: {control: spindle, when: rpm >= 500}
  outputs: [{topic: mill/vibration/cutting}]
