# Each measurement gets the order that its own machine is working on, and a fixed site. A machine
# with no order yet passes as it is.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: with-order}
spec:
  inputs:
    - {name: measurements, subscribe: [plant/+/torque]}
    - {name: orders, subscribe: [mes/orders]}
  key: [machine]
  forwarder:
    name: merge
    properties:
      trigger: measurements
      sameKey: true
      requireAll: false
      fields: [{input: orders, path: number, name: order}]
  pipeline:
    - project: {set: {site: oulu}}
  outputs: [{topic: plant/torque}]
