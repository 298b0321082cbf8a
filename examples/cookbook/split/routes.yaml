# Each square becomes a circle on the x axis and a triangle on the y axis. Every output has a
# pipeline of its own, so this needs no code.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: axes}
spec:
  subscribe: [shapes/square]
  outputs:
    - topic: shapes/circle
      pipeline: [{project: {set: {"y": 0}}}]
    - topic: shapes/triangle
      pipeline: [{project: {set: {x: 0}}}]
