# The two objects that are applied by hand. They apply stack/.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: acme, namespace: flux-system}
spec:
  interval: 1m
  url: https://git.example.com/acme/deploy.git
  ref: {branch: main}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: acme, namespace: flux-system}
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: acme}
  path: ./stack
  # Pruning does not wait for the gate. Take a member out in a commit of its own, after the upgrade.
  prune: true
