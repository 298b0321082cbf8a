# Power from each drive's voltage and current. The script runs when either changes, once both have
# arrived. A repeated value triggers nothing.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: power}
spec:
  subscribe: ["ecv1/+/+/+/data/#"]
  pipeline:
    - script:
        inputs:
          volts: {signalId: U, required: true}
          amps: {signalId: I, required: true}
        by: [tags.drive]
        output: {topic: plant/drives/power, name: Power}
        source: |
          #{ drive: tags.drive, watts: inputs.volts.value * inputs.amps.value, cause: trigger.name }
  outputs: [{}]
