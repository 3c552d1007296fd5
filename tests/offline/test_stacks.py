"""Members, add-ons and blocking migrations, against the real rules and transitions."""

import pytest

from preflight.facts import Facts, Present, Unfinished
from preflight.record import recorded
from receipt.changes import overrides, recording, reports
from receipt.marker import Marker
from receipt.model import Receipt, Waiver
from receipt.settings import Adoption, Settings
from tests.harness.charts import render
from tests.model.stack import APPS, DATA, Live, Stack, release
from tests.world import A_WORKLOAD, STAMP, V, ask, bundle, codes

MARKER = "acme-upgrade-marker"
SPLIT = [{"id": "split", "introducedIn": "2.0.0", "blocking": True}]


def stack_at(version):
    stack = Stack()
    assert stack.helmfile(version)
    return stack


def judge(stack, version):
    target = release(version)
    return ask(target, Facts(stack.receipt, Present("a workload"), members=stack.seen(target)))


def by_hand(stack, name, version):
    stack.live[name] = Live(V(version), V(version))


@pytest.mark.parametrize(
    ("member", "live", "found"),
    [
        ({}, "1.0.0", True),
        ({}, "2.0.0", False),
        ({"version": "3.0.0"}, "1.0.0", False),
        ({"version": "1.7.0"}, "1.0.0", False),
    ],
)
def test_adoption_is_held_against_each_member_that_is_in_step_with_the_stack(member, live, found):
    target, stack = bundle("3.0.0", releases=[{"name": "api"} | member]), Stack()
    by_hand(stack, "api", live)
    settings = Settings(adopt=Adoption(version=V("2.0.0"), to=V("3.0.0"), reason="a guess"))
    decision = ask(target, Facts(None, A_WORKLOAD, members=stack.seen(target)), settings=settings)
    assert codes(decision) == ["release-mismatch"] * found


@pytest.mark.parametrize("name", ["db", "api"])
def test_member_that_is_behind_holds_only_a_move_upward_and_one_ahead_or_absent_is_a_warning(name):
    stack = stack_at("2.0.0")
    by_hand(stack, name, "1.1.0")
    assert codes(judge(stack, "2.1.0")) == ["release-mismatch"]
    assert judge(stack, "2.0.0").verdict == "allowed"
    for live in (Live(V("2.1.0"), V("2.1.0")), Live()):
        stack.live[name] = live
        decision = judge(stack, "3.0.0")
        assert (decision.verdict, codes(decision, "warning")) == ("allowed", ["release-mismatch"])


def test_way_back_from_a_major_that_some_members_have_reached_says_what_was_applied():
    stack = stack_at("2.0.0")
    stack.helmfile("3.0.0", selected=DATA)
    decision = judge(stack, "2.0.0")
    assert (decision.verdict, "downgrade" in codes(decision, "warning")) == ("allowed", True)
    assert "abandoned" in [event.action for event in recorded(stack.receipt, STAMP, decision).history]


def test_member_that_failed_halfway_is_named_with_both_versions_if_the_receipt_is_lost():
    stack = stack_at("2.0.0")
    stack.live["db"], stack.receipt = Live(V("3.0.0"), deployed=V("2.0.0"), failed=V("3.0.0")), None
    assert "db 2.0.0 and 3.0.0" in judge(stack, "3.0.0").refusals[0].message


@pytest.mark.parametrize(("db", "found"), [("2.0.0", ["rollout-unfinished"]), ("3.0.0", [])])
def test_pods_of_a_later_release_do_not_count_against_the_adopted_one(db, found):
    target, stack = bundle("3.0.0", releases=[{"name": "db"}, {"name": "api"}]), Stack()
    by_hand(stack, "db", db)
    by_hand(stack, "api", "2.0.0")
    stuck = (Unfinished("Deployment", "default", "db", "has 1 of 2 pods updated"),)
    settings = Settings(adopt=Adoption(version=V("2.0.0"), to=V("3.0.0"), reason="the receipt was lost"))
    facts = Facts(None, A_WORKLOAD, members=stack.seen(target), rollouts=stuck)
    assert codes(ask(target, facts, settings=settings)) == found


def test_move_back_by_hand_that_failed_may_have_changed_the_workloads():
    stack = stack_at("2.0.0")
    stack.live["db"] = Live(V("1.1.0"), deployed=V("2.0.0"), failed=V("1.1.0"))
    assert codes(judge(stack, "3.0.0")) == ["release-mismatch"]


def test_attempt_that_went_down_excuses_no_member_below_its_own_goal():
    stack = stack_at("2.1.0")
    stack.helmfile("2.0.0", selected=DATA)
    assert judge(stack, "3.0.0").verdict == "allowed"
    by_hand(stack, "api", "1.1.0")
    assert codes(judge(stack, "3.0.0")) == ["release-mismatch"]


def test_mistyped_selector_withdraws_no_attempt_that_may_have_moved_a_member_which_is_no_longer_listed():
    stack = stack_at("2.0.0")
    stack.helmfile("3.0.0", selected=[])
    assert stack.receipt.attempt is None
    stack.helmfile("2.1.0", selected=["web"])
    stack.helmfile("3.0.0", selected=[])
    assert stack.receipt.attempt


@pytest.mark.parametrize("place", ["values", "receipt"])
def test_waiver_of_a_member_holds_for_the_writer_of_that_version_alone(place):
    stack, waiver = stack_at("2.0.0"), Waiver(code="release-mismatch", subject="db", to=V("2.1.0"), reason="pinned")
    if place == "receipt":
        stack.receipt = overrides.waive(stack.receipt, STAMP, waiver)
    in_values = (waiver,) if place == "values" else ()
    assert stack.helmfile("2.1.0", selected=["cache", "schema", *APPS], waivers=in_values)
    assert (stack.receipt.version, stack.receipt.attempt) == (V("2.1.0"), None)
    assert codes(judge(stack, "3.0.0")) == ["release-mismatch"]


def test_gate_records_a_stack_whose_blocking_migration_ended_after_the_writer():
    stack = stack_at("1.1.0")
    assert stack.helmfile("2.0.0", selected=[*DATA, "web"], task="running")
    by_hand(stack, "api", "2.0.0")
    assert not stack.helmfile("3.0.0")
    stack.end_task("complete")
    assert stack.gate(release("3.0.0"))
    assert stack.receipt.version == V("2.0.0")


def test_another_set_of_charts_has_another_digest():
    one, other = (bundle("2.0.0", releases=[{"name": "db", "version": version}]) for version in ("1.0.0", "1.0.1"))
    assert one.digest != other.digest


def test_stack_wait_takes_ids_and_a_receipt_in_another_namespace(charts, write):
    values = {"bundle": "stack: acme", "version": "2.0.0", "ids": ["a", "b"], "receiptNamespace": "system"}
    manifests = render(charts.ready_made("stack-wait"), "--values", write("values.yaml", values | {"waitSeconds": 900}))
    (job,) = (manifest["spec"] for manifest in manifests if manifest["kind"] == "Job")
    command = job["template"]["spec"]["containers"][0]["command"]
    assert command[:5] == ["stack-receipt", "migration", "wait", "a", "b"]
    assert {"--instance=acme", "--namespace=system", "--timeout=900"} <= set(command)
    assert job["activeDeadlineSeconds"] > 900
    (role,) = (one for one in manifests if one["kind"] == "Role" and one["metadata"]["namespace"] == "system")
    assert [(rule["verbs"], rule["resourceNames"]) for rule in role["rules"]] == [(["get"], ["acme-upgrade-receipt"])]


def with_add_on(version, is_on):
    reindex = {"id": "reindex", "introducedIn": "2.0.0", "when": "search"}
    return bundle(version, {"search": is_on}, vars={"search": False}, migrations=[reindex])


@pytest.mark.parametrize(
    ("history", "refusals"),
    [([False], []), ([True], ["migration-incomplete"]), ([True, False], ["migration-incomplete"])],
    ids=["never on", "on", "on, then off"],
)
def test_add_on_in_3_needs_the_migration_of_2_only_if_it_ran_in_2(history, refusals):
    receipt = Receipt()
    for is_on in history:
        receipt = recording.write(receipt, STAMP, with_add_on("2.0.0", is_on))
    target = with_add_on("3.0.0", True)
    decision = ask(target, receipt)
    assert codes(decision) == refusals
    assert codes(ask(target, recorded(receipt, STAMP, decision))) == refusals


def chart_gate(receipt, version, applied, **options):
    facts = Facts(receipt, A_WORKLOAD, marker=Marker(V(applied)), marker_name=MARKER)
    decision = ask(bundle(version, migrations=SPLIT if version >= "2" else []), facts, marker=MARKER, **options)
    return decision, recorded(receipt, STAMP, decision)


@pytest.fixture
def left_open():
    """A single chart that has applied 2.0.0, whose blocking migration has failed."""
    receipt = recording.write(Receipt(), STAMP, bundle("1.1.0"), marker=MARKER)
    receipt = reports.fail(chart_gate(receipt, "2.0.0", "1.1.0")[1], STAMP, "split", "disk full")
    return recording.write(receipt, STAMP, bundle("2.0.0", migrations=SPLIT), marker=MARKER, gated=True)


def test_writer_leaves_a_blocking_migration_open_and_the_next_gate_closes_it(left_open):
    assert (left_open.version, left_open.attempt.lagging) == (V("1.1.0"), {"split": "has failed: disk full"})
    assert chart_gate(left_open, "3.0.0", "2.0.0")[0].verdict == "refused"
    decision, receipt = chart_gate(reports.complete(left_open, STAMP, "split"), "3.0.0", "2.0.0")
    assert (decision.verdict, receipt.version, receipt.attempt.to) == ("allowed", V("2.0.0"), V("3.0.0"))


def test_gate_closes_no_attempt_whose_release_was_taken_back_with_no_hooks(left_open):
    decision, receipt = chart_gate(reports.complete(left_open, STAMP, "split"), "3.0.0", "1.1.0")
    assert (decision.verdict, receipt.version) == ("refused", V("1.1.0"))


def test_no_rollback_reaches_a_release_whose_blocking_migration_is_not_complete(left_open):
    decision, receipt = chart_gate(left_open, "1.1.0", "2.0.0", is_rollback=True)
    assert decision.verdict == "allowed"
    receipt = recording.write(receipt, STAMP, bundle("1.1.0"), marker=MARKER, gated=True)
    assert codes(chart_gate(receipt, "2.0.0", "1.1.0", is_rollback=True)[0]) == ["migration-incomplete"]
    assert chart_gate(receipt, "2.0.0", "1.1.0")[0].verdict == "allowed"
