# Two identical fillers and the line's power meter. The fillers have the same signal ids, and the
# default key keeps them apart by topic. In the first minute they fill 260 + 240 bottles with 1.0
# kWh, which is 2 Wh each; in the second, 250 + 50 with 0.9 kWh, which is 3 Wh. Filler 1's
# pressure spike is too short for the alarm. Filler 2's is not, and 2.9 bar does not yet clear it.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: pressure-minutes}
spec:
  subscribe: ["ecv1/+/+/+/data/Pressure"]
  pipeline:
    - filter: {quality: GOOD}
    - aggregate: {window: 1m, fn: [avg, max]}
  outputs: [{}]
---
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: line-minutes}
spec:
  inputs:
    - subscribe: ["ecv1/+/+/+/data/Bottles"]
      pipeline: [{delta: {rollover: 65536}}]
    - subscribe: ["ecv1/meter/+/+/data/Energy"]
      pipeline: [{delta: {}}]
  pipeline:
    - aggregate: {window: 1m, fn: [sum]}
  outputs: [{}]
---
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: energy-per-bottle}
spec:
  inputs:
    - {name: filler1, route: line-minutes, subscribe: ["ecv1/filler-1/#"]}
    - {name: filler2, route: line-minutes, subscribe: ["ecv1/filler-2/#"]}
    - {name: meter, route: line-minutes, subscribe: ["ecv1/meter/#"]}
  # A minute's three rollups all arrive early in the next minute. The key keeps minutes apart.
  fanIn: {window: 1m, timeout: 10s, by: [window.startMs]}
  pipeline:
    - script:
        source: |
          let minute = body.inputs;
          // A filler that stands still reports nothing.
          let bottles = (minute.filler1?.payload?.agg?.sum ?? 0) + (minute.filler2?.payload?.agg?.sum ?? 0);
          if bottles == 0 || !("meter" in minute) { return; }
          #{
            signal: #{ id: "EnergyPerBottle" },
            samples: [#{ value: 1000 * minute.meter.payload.agg.sum / bottles, quality: "GOOD" }],
            bottles: bottles,
            minuteStartMs: parse_int(body.key),
          }
  outputs: [{topic: plant/line-1/energy-per-bottle}]
---
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: overpressure}
spec:
  subscribe: ["ecv1/+/+/+/data/Pressure"]
  pipeline:
    - alarm: {name: overpressure, above: 3, hysteresis: 0.3, delay: 5s, severity: critical}
  outputs: [{}]
