apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [sources.yaml, gate.yaml, members.yaml, receipt.yaml]

# The stack's version. Change it in the commit that changes the bundle or a member's chart.
commonAnnotations:
  upgrade-gate/stack-version: 3.0.0
replacements:
  - source: {kind: HelmRelease, name: gate, fieldPath: metadata.annotations.upgrade-gate/stack-version}
    targets:
      - select: {kind: HelmRelease, namespace: acme-system}
        fieldPaths: [spec.values.version]

configMapGenerator:
  - name: bundle
    namespace: acme-system
    files: [bundle.yaml]
    options:
      annotations:
        # Or postBuild would take the bundle's ${prefix} for a variable of Flux's.
        kustomize.toolkit.fluxcd.io/substitute: disabled
configurations: [name-reference.yaml]
