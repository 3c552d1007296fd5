# The text of bundle.yaml. Set it from the file on every run.
bundle: ""
# The stack's version, if the bundle has none.
version: ""
# The receipt is <instance>-upgrade-receipt. Default: the stack's name.
instance: ""
# Values for the bundle's vars. Give gate, wait and writer the same.
vars: {}
# False in the line that introduces receipts: the release then only gives `reporters` their rights.
check: true
# True refuses while Helm renders this chart where it can, so that Helm stores no failed revision.
precheck: false
# The operator's settings, as in any chart that uses the library.
upgradeGate: {}
