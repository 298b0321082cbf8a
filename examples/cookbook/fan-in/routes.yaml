# One message a second with an oven's last plausible temperature and its first humidity. A silent
# input is absent, and a silent second emits nothing.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: oven-climate}
spec:
  inputs:
    - name: temperature
      subscribe: [plant/oven/temperature]
      selector: site = 'oulu' AND value BETWEEN 0 AND 400
      pipeline: [{project: {keep: [value]}}]
    - name: humidity
      subscribe: [plant/oven/humidity]
      contribution: first
  fanIn: {window: 1s}
  outputs: [{topic: plant/oven/climate}]
