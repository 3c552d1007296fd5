# yaml-language-server: $schema=../../schemas/bundle.schema.json
stack: acme
vars:
  prefix: acme
  search: false
policy:
  receiptsSince: 1.1.0
# Each has the stack's version. Helm's record is read where no label shows it, or where a hook can fail.
releases:
  - {name: settings, namespace: "${prefix}-data", chart: service, verify: helm}
  - {name: cache, namespace: "${prefix}-data", chart: service, verify: helm}
  - {name: queue, namespace: "${prefix}-data", chart: service, verify: helm}
  - {name: db, namespace: "${prefix}-data", chart: service, verify: helm}
  - {name: schema, namespace: "${prefix}-data", chart: service, verify: helm}
  - {name: api, namespace: "${prefix}-apps", chart: service}
  - {name: web, namespace: "${prefix}-apps", chart: service}
  - {name: search, namespace: "${prefix}-apps", chart: service, when: search}
migrations:
  - {id: split-tables, introducedIn: 1.1.0, description: Moves owners to a table of their own}
  - {id: backfill-owners, introducedIn: 2.0.0, description: Fills in the owner of every project}
  - {id: rehash-sessions, introducedIn: 2.0.0, description: Stores sessions under the new hash}
  - {id: add-tenants, introducedIn: 3.0.0, blocking: true, description: Adds a column that the services read}
footprint:
  - {namespace: "${prefix}-data", selector: app.kubernetes.io/part-of=acme}
  - {namespace: "${prefix}-apps", selector: app.kubernetes.io/part-of=acme}
