# The factory example, pointed at the chart's simulated plant: kubectl apply -k examples
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - factory/sources.yaml
  - factory/routes.yaml
  - factory/destinations.yaml
patches:
  - target: {kind: Source, name: press}
    patch: |
      - {op: replace, path: /spec/opcua/endpoint, value: "opc.tcp://plant:4840"}
  - target: {kind: Source, name: meter}
    patch: |
      - {op: replace, path: /spec/modbus/host, value: plant}
