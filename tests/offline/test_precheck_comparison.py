"""The precheck's templates against the gate's rules."""

import re
import shutil
from dataclasses import replace

import pytest

from tests.harness import tools
from tests.harness.charts import BUNDLE, LIBRARY
from tests.precheck import comparison
from tests.precheck.cases import Case, case_of, published, recorded

# Each is a template of the precheck, a piece of it, and a mistake to put in its place.
BREAKS = [
    ("if-skipped", "(lt $move.floor $range.start)", "true"),
    ("reaches", '(contains "-" (last .))', "true"),
    ("reaches", '(contains "-" (last .))', "false"),
    ("rule-lines", "(lt $.floor .start)", "(le $.floor .start)"),
    ("rule-lines", "(add $minor $maxSteps)", "(add $minor 1)"),
    ("rule-lines", "(add $major $maxSteps)", "(add $major 1)"),
    ("range-of-stop", "with .through", "with false"),
    ("range-of-stop", '(contains "-" $start)', "false"),
    ("holds", "has $switch $move.memory.switchedOn", "false"),
    ("rule-rollout", "(lt $ran .start)", "true"),
    ("rule-digest", "(has $config.imageDigest .digests)", "$config.imageDigest"),
    ("rollout", "(or (gt $ready 0) $becameAvailable)", "(gt $ready 0)"),
    ("unfinished-rollouts", "(ge .writtenByHelm", "(gt .writtenByHelm"),
    ("ran-after", "(not $move.unfinished)", "true"),
    ("waivers-in-values", "$.memory.spentWaivers", "list"),
    ("rule-stops", 'if include "upgrade-gate.v2._holds"', "if"),
    ("rule-barriers", "(list $move.floor $key)", "(list $move.target $key)"),
    ("rule-barriers", 'eq .step "none"', "false"),
    ("rule-downgrade", " .baseline.downgrade", ""),
    ("goes-too-far-back", "or $majors $minors", "$majors"),
    ("goes-too-far-back", "(gt $majors 1)", "false"),
    ("rule-irreversible", "(not $hasIt)", "true"),
    ("rule-irreversible", "(not $hasIt)", "false"),
    ("rule-blocked", "range .blocked", "range .policy.blocked"),
    ("rule-migrations", '"running" "failed"', '"failed"'),
    ("rule-migrations", "(not $migration.when)", "true"),
    ("rule-first-line", "(lt .targetCore $end)", "(le .targetCore $end)"),
    ("rule-receipt", "else if $baseline.shown", "else if false"),
    ("baseline", "else if $receipt.attempt", "else if false"),
    ("baseline-of-records", 'pick $record "lowest" "highest"', "dict"),
    ("is-settled", '(ne $baseline.case "doubt")', "true"),
]


def test_precheck_agrees_with_the_gate_and_its_advice_leads_to_the_target():
    counts = comparison.run(range(600))
    assert counts.keys() >= comparison.KNOWN
    assert counts["arrived"] > 10


@pytest.mark.release
@pytest.mark.parametrize(("first", "helm"), [(1000, tools.HELM_4), (2000, tools.HELM_OLD)], ids=["4.2", "3.14"])
def test_precheck_agrees_with_the_gate_under_the_other_helms(first, helm):
    assert comparison.run(range(first, first + 1000), helm=helm).keys() >= comparison.KNOWN


@pytest.mark.parametrize(
    "trouble",
    [
        {"receipt": {"version": "1.0.0", "attempt": '{"lowest": "1.0.0", "highest": "2.0.0", "to": "2.0.0"}'}},
        {"marker": {"version": "2.0.0"}},
        {"marker": None},
    ],
    ids=["attempt", "other marker", "no marker"],
)
def test_cluster_that_is_not_settled_is_left_to_the_gate_and_refused_where_there_is_none(trouble):
    settled = recorded(Case({"footprint": BUNDLE["footprint"]}, "5.0.0"), "1.0.0")
    troubled = replace(settled, **trouble)
    lines = comparison.prechecks([settled, troubled, replace(troubled, is_alone=True)])
    assert [comparison.codes_in(line) for line in lines] == [{"major-skipped"}, set(), {"receipt-stale"}]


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


@pytest.mark.parametrize(("since", "unrun"), [("0.9.0", "0.1.2"), ("2.0.0-rc.1", "0.1.2"), ("2.0.0", "1.0.0")])
def test_both_hold_a_release_below_the_first_receipts_that_has_not_run(since, unrun):
    fields = {"footprint": BUNDLE["footprint"], "policy": {"step": "minor", "receiptsSince": since}}
    stuck = {"kind": "Deployment", "spec": {"replicas": 1}}
    case = Case(fields, f"{unrun[0]}.4.0", marker={"version": unrun}, workloads=({},), rollout=stuck)
    [line] = comparison.prechecks([case])
    assert comparison.codes_in(line) == comparison.gate(case).blocking == {"rollout-unfinished"}


def test_every_published_policy_is_among_the_cases():
    assert len(published()) > 25
    used = [case_of(seed).fields for seed in range(0, 1000, 10)]
    assert all(any(fields.items() >= policy.items() for fields in used) for policy in published())


def file_with(template, library=LIBRARY):
    """The file that defines a template, and its text before and after that name."""
    start = f'define "upgrade-gate.v2._{template}"'
    [file] = [path for path in library.glob("templates/*") if start in path.read_text()]
    before, _, after = file.read_text().partition(start)
    return file, before + start, after


def test_every_rule_has_a_break_that_fits_it():
    rules = re.findall(r'define "upgrade-gate.v2._(rule-.*?)"', (LIBRARY / "templates/_precheck-rules.tpl").read_text())
    assert rules
    assert set(rules) <= {name for name, _, _ in BREAKS}
    for name, right, _ in BREAKS:
        assert right in file_with(name)[2].partition("{{- define")[0]


@pytest.mark.release
@pytest.mark.parametrize(("name", "right", "wrong"), BREAKS)
def test_comparison_fails_on_a_broken_rule(tmp_path, name, right, wrong):
    library = shutil.copytree(LIBRARY, tmp_path / "library")
    file, before, after = file_with(name, library)
    file.write_text(before + after.replace(right, wrong, 1))

    def compare_all():
        for first in range(0, 10_000, 250):
            comparison.run(range(first, first + 250), follow_every=0, library=library)

    with pytest.raises(AssertionError, match="the precheck"):
        compare_all()
