"""The precheck's templates against the gate's rules."""

import shutil

import pytest

from tests.harness import tools
from tests.harness.charts import BUNDLE, LIBRARY
from tests.precheck import comparison
from tests.precheck.cases import PAGE, Case, case_of, published

# Each is a file, a piece of it, and a mistake to put in its place.
BREAKS = [
    ("rule-lines", "(lt $move.floor .start)", "(le $move.floor .start)"),
    ("rule-lines", "(le $below $move.targetCore)", "(le $below $move.target)"),
    ("rule-lines", "(add $minor (last .))", "(add $minor 1)"),
    ("rule-lines", "(add $major (last .))", "(add $major 1)"),
    ("rule-stops", "(lt $move.floor $start)", "(le $move.floor $start)"),
    ("rule-stops", "with $stop.through", "with false"),
    ("rule-stops", "and $applies", "and true"),
    ("rule-barriers", "(le $key $move.targetCore)", "(lt $key $move.targetCore)"),
    ("rule-barriers", 'eq .step "none"', "false"),
    ("rule-downgrade", " .baseline.downgrade", ""),
    ("rule-downgrade", '(has "within-minor" $policies)', "false"),
    ("rule-blocked", "$.target -}}", "$.floor -}}"),
    ("rule-migrations", '"running" "failed"', '"failed"'),
    ("rule-migrations", "(not $migration.when)", "true"),
    ("rule-receipt", "(lt .targetCore $end)", "(le .targetCore $end)"),
    ("rule-receipt", "else if $baseline.shown", "else if false"),
    ("baseline", "else if $receipt.attempt", "else if false"),
    ("alone", 'pick $record "lowest" "highest"', "dict"),
]


@pytest.mark.parametrize(
    ("first", "helm"), [(0, tools.HELM_3), (1000, tools.HELM_4), (2000, tools.HELM_OLD)], ids=["3.19", "4.2", "3.14"]
)
def test_precheck_agrees_with_the_gate_and_its_advice_leads_to_the_target(first, helm):
    counts = comparison.run(range(first, first + 1000), helm=helm)
    assert counts.keys() >= comparison.KNOWN
    assert counts["arrived"] > 20


@pytest.mark.parametrize("step", ["major", "none"])
def test_neither_advises_the_first_line_if_a_later_release_may_be_running(step):
    marker = {"version": "1.0.0", "stack": "acme", "precheckedAfter": "none", "lowest": "unknown", "highest": "2.3.0"}
    fields = {"footprint": BUNDLE["footprint"], "policy": {"step": step, "receiptsSince": "1.1.0"}}
    case = Case(fields, "3.0.0", is_alone=True, marker=marker, workloads=({},))

    [line] = comparison.prechecks([case])
    [missing] = [finding for finding in comparison.gate(case).refusals if finding.code == "receipt-missing"]

    for advice in (line, missing.remedy):
        assert "Do not go back" in advice
        assert "latest 1.x" not in advice


def test_every_policy_of_the_manual_is_among_the_cases():
    assert len(published()) == PAGE.count("```yaml") + 4
    used = [case_of(seed).fields for seed in range(0, 1000, 10)]
    assert all(any(fields.items() >= policy.items() for fields in used) for policy in published())


def test_every_rule_has_a_break():
    rules = {path.stem.removeprefix("_precheck-") for path in LIBRARY.glob("templates/_precheck-rule-*")}
    assert rules <= {name for name, _, _ in BREAKS}


@pytest.mark.parametrize(("name", "right", "wrong"), BREAKS)
def test_comparison_fails_on_a_broken_rule(tmp_path, name, right, wrong):
    library = shutil.copytree(LIBRARY, tmp_path / "library")
    file = library / f"templates/_precheck-{name}.tpl"
    assert right in file.read_text()
    file.write_text(file.read_text().replace(right, wrong))

    def compare_all():
        for first in range(0, 3000, 250):
            comparison.run(range(first, first + 250), follow_every=0, library=library)

    with pytest.raises(AssertionError, match="the precheck"):
        compare_all()
