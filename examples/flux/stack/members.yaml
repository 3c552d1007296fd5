# Each chart's version is written here, and not behind a chartRef, so that it arrives with the stack's version.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: db, namespace: acme-data}
spec:
  interval: 10m
  chart:
    spec:
      chart: db
      version: 12.1.0
      sourceRef: {kind: HelmRepository, name: acme, namespace: acme-system}
  dependsOn:
    - name: gate
      namespace: acme-system
      readyExpr: >-
        dep.metadata.annotations['upgrade-gate/stack-version'] == self.metadata.annotations['upgrade-gate/stack-version']
        && dep.status.observedGeneration == dep.metadata.generation
        && dep.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: api, namespace: acme-apps}
spec:
  interval: 10m
  chart:
    spec:
      chart: api
      version: 3.0.0
      sourceRef: {kind: HelmRepository, name: acme, namespace: acme-system}
  dependsOn:
    - name: gate
      namespace: acme-system
      readyExpr: &ready >-
        dep.metadata.annotations['upgrade-gate/stack-version'] == self.metadata.annotations['upgrade-gate/stack-version']
        && dep.status.observedGeneration == dep.metadata.generation
        && dep.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    - {name: db, namespace: acme-data, readyExpr: *ready}
  # Or a background migration would hold up the writer, and fail the release at its timeout.
  install: {disableWaitForJobs: true}
  upgrade: {disableWaitForJobs: true}
  values: {replicas: 2}
