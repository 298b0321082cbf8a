# A logger whose clock is an hour slow sends one sample out of order. Windows follow its
# timestamps. In the first minute 10 holds for 30 s, 40 for 20 s and 70 for 10 s, so the time-
# weighted average is 30 where the plain one is 40. The sample from 2099 is a dead letter.
apiVersion: headrace.dev/v1alpha1
kind: Route
metadata: {name: flow-minutes}
spec:
  subscribe: ["ecv1/+/+/+/data/Flow"]
  pipeline:
    - aggregate: {window: 1m, time: source, grace: 15s, fn: [twa, avg, stddev]}
  outputs: [{}]
