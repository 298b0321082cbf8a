# Litres a minute from a 16-bit pulse counter with 2 pulses a litre. It rolls over between 65500
# and 24 (60 pulses), has one bad reading, and is then reset from 144 to 10.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: water-flow}
spec:
  subscribe: ["ecv1/+/+/+/data/Pulses"]
  pipeline:
    - delta: {rollover: 65536, per: 1m}
    - scale: {factor: 0.5}
  outputs: [{topic: plant/water/flow}]
