apiVersion: v1
kind: Namespace
metadata:
  name: acme-system
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
---
apiVersion: v1
kind: Namespace
metadata:
  name: acme-data
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
---
apiVersion: v1
kind: Namespace
metadata:
  name: acme-apps
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
---
# Holds the members' charts, and stack-gate and stack-receipt as you packaged them.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: acme, namespace: acme-system}
spec:
  interval: 10m
  url: https://charts.example.com
