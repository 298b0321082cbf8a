# A Prometheus rule file as it stands. The chart narrows each namespace matcher to its release.
# A series that is new has no increase yet, which is why some rules also look for its appearance.
groups:
  - name: headrace
    rules:
      - alert: HeadraceNotReady
        # Without the reason, so that a resource which flaps between two of them still fires.
        expr: >-
          max by (namespace, kind, name)
          (headrace_resource_ready{namespace=~".*", reason!~"Disabled|Paused"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} is not ready. `headrace status` gives the cause."
      - alert: HeadraceMessagesLost
        expr: >-
          sum by (namespace, kind, name, reason) (
            (headrace_messages_lost_total{namespace=~".*"} > 0
              unless headrace_messages_lost_total{namespace=~".*"} offset 15m)
            or increase(headrace_messages_lost_total{namespace=~".*"}[15m])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} has lost messages: {{ $labels.reason }}."
      - alert: HeadraceDeadLetters
        expr: >-
          sum by (namespace, kind, name, reason) (
            (headrace_dead_letters_total{namespace=~".*"} > 0
              unless headrace_dead_letters_total{namespace=~".*"} offset 15m)
            or increase(headrace_dead_letters_total{namespace=~".*"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} has refused messages: {{ $labels.reason }}."
      - alert: HeadraceLagging
        expr: max by (namespace, kind, name) (headrace_lag_seconds{namespace=~".*"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} is {{ $value | humanizeDuration }} behind."
      - alert: HeadraceUnrouted
        expr: >-
          sum by (namespace, kind, name)
          (rate(headrace_messages_unrouted_total{namespace=~".*"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "No Route takes some messages of {{ $labels.kind }}/{{ $labels.name }}."
      - alert: HeadraceLeftPaused
        expr: >-
          max by (namespace, kind, name)
          (headrace_resource_ready{namespace=~".*", reason="Paused"}) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Route/{{ $labels.name }} has been paused for an hour."
      - alert: HeadraceSpoolFilling
        expr: max by (namespace, kind, name) (headrace_spool_fill{namespace=~".*"}) > 0.5
        labels: {severity: critical}
        annotations:
          summary: "The spool of Source/{{ $labels.name }} is {{ $value | humanizePercentage }} full."
      - alert: HeadraceRepeatedRepairs
        # By how long it goes on, as one pass may rightly repair many.
        expr: >-
          sum by (namespace, kind, name)
          (increase(headrace_subscription_repairs_total{namespace=~".*"}[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Something keeps changing the broker's subscriptions of Subscription/{{ $labels.name }}."
      - alert: HeadraceSilent
        expr: >-
          count by (namespace) (last_over_time(headrace_resource_ready{namespace=~".*"}[6h]))
          unless count by (namespace) (headrace_resource_ready{namespace=~".*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Headrace has stopped giving the readiness of its resources.
