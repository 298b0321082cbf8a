# Thermometers report in °F, in °C and as a 4 to 20 mA loop that spans -50 to 150 °C. All come out
# in °C.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: celsius}
spec:
  inputs:
    - name: fahrenheit
      subscribe: [rooms/+/temperature]
      selector: unit = 'F'
      pipeline:
        - scale: {value: value, raw: {low: 32, high: 212}, scaled: {low: 0, high: 100}, decimals: 1}
    - name: loop
      subscribe: [rooms/+/temperature]
      selector: unit = 'mA'
      pipeline:
        - scale: {value: value, raw: {low: 4, high: 20}, scaled: {low: -50, high: 150}}
    - name: celsius
      subscribe: [rooms/+/temperature]
      selector: unit = 'C'
  pipeline:
    - project: {set: {unit: C}}
  outputs: [{}]
