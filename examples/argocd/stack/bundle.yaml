stack: acme
vars: {prefix: acme, bundledDatabase: true}
policy:
  receiptsSince: 1.1.0
footprint:
  - {namespace: "${prefix}-data", selector: app.kubernetes.io/part-of=acme}
  - {namespace: "${prefix}-apps", selector: app.kubernetes.io/part-of=acme}
# Argo CD keeps no Helm records, so `verify: helm` cannot work.
releases:
  - {name: acme-db, namespace: "${prefix}-data", chart: db, version: 12.1.0, when: bundledDatabase, verify: label}
  - {name: acme-api, namespace: "${prefix}-apps", chart: api, verify: label}
