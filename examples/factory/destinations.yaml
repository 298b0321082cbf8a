apiVersion: headrace.dev/v1alpha1
kind: Destination
metadata:
  name: readings
spec:
  storage: {size: 1Gi} # in a cluster, the folder is on this claim
  file:
    dir: ./archive/readings
    rollEverySecs: 5 # so that there is soon something to see; the default is 300
---
apiVersion: headrace.dev/v1alpha1
kind: Destination
metadata:
  name: rollups
spec:
  storage: {size: 1Gi}
  file:
    dir: ./archive/rollups
    rollEverySecs: 5
