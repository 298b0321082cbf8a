# A scale sends lines of text such as "S1;12.50;kg;ST". A script, kept in a ConfigMap, makes
# signal updates of them. Only ST means that the weight has settled.
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  weight.rhai: |
    let fields = body.split(";");
    #{
      signal: #{ id: fields[0], unit: fields[2] },
      samples: [#{
        value: parse_float(fields[1]),
        quality: if fields[3] == "ST" { "GOOD" } else { "UNCERTAIN" },
      }],
    }
---
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: weights}
spec:
  subscribe: [legacy/scales]
  pipeline:
    - script:
        sourceFrom:
          configMapKeyRef: {name: scripts, key: weight.rhai}
  outputs: [{topic: plant/weights}]
