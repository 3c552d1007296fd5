# One list, so that the files run in order. A helmfile.d folder would run them side by side.
# With `selectors: []`, no -l on the command line can leave out the gate or the writer.
helmfiles:
  - path: gate.yaml.gotmpl
    selectors: []
  - path: services.yaml.gotmpl
  - path: receipt.yaml.gotmpl
    selectors: []
