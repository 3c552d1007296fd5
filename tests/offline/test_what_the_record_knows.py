"""What an earlier bundle or an earlier var has put into the receipt still counts."""

from dataclasses import replace

import pytest

from preflight import report
from preflight.facts import Facts
from preflight.record import recorded
from receipt.changes import attempts, reports
from receipt.marker import Marker
from receipt.model import Attempt, Waiver
from receipt.settings import Settings
from tests.offline.test_components import written
from tests.world import A_WORKLOAD, STAMP, V, ask, at, bundle, codes


@pytest.mark.parametrize(("kind", "code"), [("stops", "stop-skipped"), ("barriers", "barrier-crossed")])
def test_rule_of_a_var_that_was_true_holds_when_it_is_turned_off(kind, code):
    def release(version, search):
        policy = {kind: [{"version": "1.5", "when": "search"}]}
        return bundle(version, {"search": search}, vars={"search": False}, policy=policy)

    target, was_on = release("1.6.0", False), written(release("1.0.0", True), release("1.1.0", False))
    assert codes(ask(target, was_on)) == [code]
    assert codes(ask(target, written(release("1.0.0", False)))) == []
    waiver = Waiver(code=code, subject="1.5", to=V("1.6.0"), reason="the index is gone")
    assert ask(target, was_on, settings=Settings(waivers=(waiver,))).verdict == "allowed"


def blocking(version, *entries, **policy):
    return bundle(version, policy={"blocked": list(entries)} | policy)


BAD = {"version": "1.5.1", "reason": "loses jobs"}


@pytest.mark.parametrize("is_rollback", [False, True])
@pytest.mark.parametrize("since", [[], [bundle("1.5.0")]], ids=["at once", "by way of an older release"])
def test_release_that_a_later_bundle_has_blocked_stays_blocked(since, is_rollback):
    decision = ask(bundle("1.5.1"), written(blocking("1.5.2", BAD), *since), is_rollback=is_rollback)
    assert codes(decision) == ["version-blocked"]
    assert "it loses jobs" in report.as_text(decision)


def test_later_bundle_can_lift_a_recall():
    assert codes(ask(bundle("1.5.1"), written(blocking("1.5.2", BAD), bundle("1.5.3")))) == []


def applied_and_failed(installed, target):
    old = installed.version
    receipt = attempts.begin(written(installed), STAMP, target, lowest=old, highest=old, previous=old)
    return Facts(receipt, A_WORKLOAD, marker=Marker(target.version))


def test_helm_may_roll_a_failed_fix_back_to_the_blocked_release():
    facts = applied_and_failed(bundle("1.5.1"), blocking("1.5.2", BAD))
    assert ask(bundle("1.5.1"), facts, is_rollback=True).verdict == "allowed"


def test_line_that_is_wholly_blocked_leaves_no_route():
    decision = ask(blocking("3.0.0", {"version": "2", "through": "2"}), at("1.0.0"))
    text = report.as_text(decision)
    assert "skips major 2. There is no route, so ask your vendor." in text
    assert "through 2.x, and all of that is blocked" in text
    assert not decision.route


def test_blocked_range_is_no_route_even_if_its_first_release_is_installed():
    assert not ask(blocking("3.0.0", {"version": "1.5.0", "through": "2"}), at("1.5.0")).route


def test_route_goes_round_a_blocked_line_where_it_can():
    release = blocking("4.0.0", {"version": "3", "through": "3"}, maxSteps=2, lines=[1, 2, 3, 4])
    assert [str(hop) for hop in ask(release, at("1.0.0")).route] == ["2.x"]


def test_rollback_under_never_says_what_was_applied():
    old = bundle("2.3.0")
    facts = applied_and_failed(old, bundle("2.4.0", policy={"downgrade": "never"}))
    decision = ask(old, facts, is_rollback=True)
    assert report.as_text(decision).startswith("ALLOWED: rolling back acme 2.4.0 -> 2.3.0.")
    assert codes(decision, "warning") == ["downgrade"]
    history = recorded(facts.receipt, STAMP, decision).history
    assert ("abandoned", V("2.4.0")) in [(event.action, event.version) for event in history]
    assert not ask(old, replace(facts, marker=Marker(old.version)), is_rollback=True).findings


@pytest.mark.parametrize(("declared", "refusals"), [((), ["receipt-stale"]), (("rewrite",), [])])
def test_unchecked_move_to_a_release_that_lacks_a_backport_is_found(declared, refusals):
    backport = {"migrations": [{"id": "rewrite", "introducedIn": "1.4.7", "irreversible": True}]}
    receipt = reports.complete(written(bundle("1.4.7", **backport)), STAMP, "rewrite")
    marker = Marker(V("1.5.0"), downgrade="within-major", irreversible=declared)
    assert codes(ask(bundle("1.6.0", **backport), Facts(receipt, A_WORKLOAD, marker=marker))) == refusals


def test_stale_receipt_is_quoted_with_its_own_version_and_not_that_of_its_attempt():
    receipt = at("2.0.0", Attempt(lowest=V("2.0.0"), highest=V("3.0.0"), to=V("3.0.0")))
    decision = ask(bundle("2.1.0"), Facts(receipt, A_WORKLOAD, marker=Marker(V("1.0.0")), marker_name="marker"))
    said = "The receipt says 2.0.0, with an unfinished move to 3.0.0, and 1.0.0 was applied last."
    assert decision.refusals[0].message.startswith(said)
