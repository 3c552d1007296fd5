"""A plain verdict loads little of our code."""

import sys

import pytest

from tests.harness.charts import BUNDLE
from tests.harness.kube import workload

# A pod has no kubeconfig, so the module that reads one does not count.
COUNT = """
import sys, preflight.cli
status = preflight.cli.main(sys.argv[1:])
ours = [module for name, module in sys.modules.items() if name.startswith(("receipt", "preflight"))]
print(status, sum(len(open(one.__file__).readlines()) for one in ours if "kubeconfig" not in one.__name__))
"""


@pytest.mark.parametrize(("installed", "status"), [("2.0.0", 0), ("1.1.0", 1), (None, 0)])
def test_gate_loads_at_most_5000_lines_for_a_bundle_with_no_lock_stack_or_live_check(api, write, installed, status):
    if installed:
        api.create(workload())
        api.put_receipt(version=installed, **{"migration.fill": "complete"})
    bundle = write(
        "bundle.yaml", BUNDLE | {"version": "3.0.0", "migrations": [{"id": "fill", "introducedIn": "1.1.0"}]}
    )
    flags = ["--begin", "--event-for=gate", "--marker=acme-upgrade-marker", "-n", api.namespace]
    ended, lines = map(int, api.run(sys.executable, "-c", COUNT, "check", bundle, *flags).out.split()[-2:])
    print(lines)
    assert ended == status
    assert lines <= 5000
