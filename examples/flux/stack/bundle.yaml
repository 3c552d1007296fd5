stack: acme
vars: {prefix: acme}
policy:
  receiptsSince: 1.1.0
footprint:
  - {namespace: "${prefix}-data", selector: app.kubernetes.io/part-of=acme}
  - {namespace: "${prefix}-apps", selector: app.kubernetes.io/part-of=acme}
# As in members.yaml.
releases:
  - {name: db, namespace: "${prefix}-data", version: 12.1.0, verify: helm}
  - {name: api, namespace: "${prefix}-apps"}
