# The plant that `headrace simulate` serves: a hydraulic press and the meter on its supply.
apiVersion: headrace.dev/v1alpha1
kind: Source
metadata:
  name: press
spec:
  tags: {site: riverside, line: stamping}
  opcua:
    endpoint: opc.tcp://127.0.0.1:4840
    subscriptions:
      - publishIntervalMs: 200
        nodes:
          - nsu=urn:plant;s=Oil       # degrees Celsius
          - nsu=urn:plant;s=Pressure  # bar
          - nsu=urn:plant;s=Ram       # millimetres of travel
          - nsu=urn:plant;s=Strokes
          - nsu=urn:plant;s=Clamped
          - nsu=urn:plant;s=Phase
---
apiVersion: headrace.dev/v1alpha1
kind: Source
metadata:
  name: meter
spec:
  tags: {site: riverside, line: stamping}
  modbus:
    host: 127.0.0.1
    port: 5020
    pollGroups:
      - pollIntervalMs: 100
        signals:
          - {name: Voltage, table: input, address: 0, type: float32}  # V
          - {name: Current, table: input, address: 2, type: float32}  # A
          - {name: Power, table: input, address: 4, type: float32}    # kW
          - {name: Frequency, table: input, address: 6, scale: 0.01}  # Hz
          - {name: Energy, table: input, address: 7, type: uint64}    # Wh
          - {name: HighLoad, table: discrete, address: 0}
