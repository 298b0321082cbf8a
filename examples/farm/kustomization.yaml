# The farm example, pointed at the chart's stand-ins and database: kubectl apply -k examples/farm
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [platform.yaml, storage.yaml]
patches:
  - target: {kind: Subscription}
    patch: |
      - {op: replace, path: /spec/broker/endpoint, value: "http://plant:1026"}
  - target: {kind: Source}
    patch: |
      - {op: replace, path: /spec/weather/broker/endpoint, value: "http://plant:1026"}
      - {op: replace, path: /spec/weather/endpoint, value: "http://plant:8090"}
