apiVersion: headrace.dev/v1alpha1
kind: Destination
metadata:
  name: readings
spec:
  file:
    dir: ./archive/readings
    rollEverySecs: 5 # so that there is soon something to see; the default is 300
---
apiVersion: headrace.dev/v1alpha1
kind: Destination
metadata:
  name: rollups
spec:
  file:
    dir: ./archive/rollups
    rollEverySecs: 5
