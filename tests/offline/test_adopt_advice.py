"""Helm's history lists the release's chart, whose version need not be the stack's."""

import pytest

from tests.harness.charts import BUNDLE


@pytest.mark.parametrize(
    ("settings", "flags"), [({"valuesKey": "acme.upgradeGate"}, []), ({}, ["--marker="])], ids=["subchart", "stack"]
)
def test_history_of_another_chart_is_not_offered_as_the_version_to_adopt(cli, write, settings, flags):
    bundle, settings = write("b.yaml", BUNDLE | {"version": "4.0.0"}), write("s.yaml", settings)
    result = cli("stack-preflight check --from=unrecorded", bundle, "--settings", settings, *flags)
    assert "helm history" not in result.failed("receipt-missing", "INSTALLED_VERSION").text
