# Puts the hash of the bundle into valuesFrom, so that a release gets a new bundle and a new version in one change.
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {kind: HelmRelease, path: spec/valuesFrom/name}
