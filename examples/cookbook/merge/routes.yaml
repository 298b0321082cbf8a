# Each square becomes a triangle that has the latest circle's y. The first square comes before any
# circle, so it makes none.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: triangles}
spec:
  inputs:
    - {name: squares, subscribe: [shapes/square]}
    - {name: circles, subscribe: [shapes/circle]}
  forwarder:
    name: merge
    properties:
      trigger: squares
      fields: [{input: circles, path: "y"}]
  outputs: [{topic: shapes/triangle}]
