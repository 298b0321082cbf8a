# The broker and Open-Meteo here are the stand-ins of `headrace simulate --farm`.
apiVersion: headrace.dev/v1alpha1
kind: Subscription
metadata:
  name: sensors
spec:
  broker: {endpoint: "http://127.0.0.1:1026"}
  tenants: {names: [acme, globex]}
---
apiVersion: headrace.dev/v1alpha1
kind: Source
metadata:
  name: forecast
spec:
  weather:
    endpoint: http://127.0.0.1:8090 # leave it out for the real Open-Meteo
    broker: {endpoint: "http://127.0.0.1:1026"}
    locations:
      - {tenant: acme, municipalityCode: "31201", latitude: 42.817, longitude: -1.644}
      - {tenant: globex, municipalityCode: "01059", latitude: 42.847, longitude: -2.673}
