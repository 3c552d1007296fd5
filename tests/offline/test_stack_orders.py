"""Generated histories of a stack, and reverts in the order in which Argo CD and Flux run the hooks."""

from collections import Counter

import pytest

from tests.model import stack_histories
from tests.model.stack import Stack
from tests.world import V


def test_no_history_records_what_is_not_running_or_gets_past_a_refusal_and_each_has_its_ways_out():
    outcomes = sum(map(stack_histories.run, range(1200)), Counter())
    seen = ("allowed", "refused", "began", "applied", "withdrew", "release-mismatch", "receipt-missing")
    assert min(outcomes[name] for name in seen) > 20, outcomes


@pytest.mark.parametrize("tool", ["argo", "flux"])
def test_attempt_ends_once_a_revert_has_brought_every_member_back(tool):
    stack = Stack(tool=tool)
    stack.commit("1.1.0")
    assert not stack.commit("2.0.0", ("db", "after"))
    stack.commit("1.1.0")
    assert stack.commit("1.1.1"), stack.decision.blocking
    assert (stack.receipt.version, stack.receipt.attempt) == (V("1.1.1"), None)


@pytest.mark.parametrize("first_try", [[], ["2.0.1"]], ids=["at once", "after a fix that hangs too"])
def test_version_that_never_came_up_is_not_recorded_by_the_run_that_leaves_it(first_try):
    stack = Stack(tool="argo")
    stack.commit("1.1.0")
    for version in ["2.0.0", *first_try]:
        assert not stack.commit(version, ("web", "hangs"))
    assert stack.commit("1.1.0"), stack.decision.blocking
    assert [event.version for event in stack.receipt.history if event.action == "applied"] == [V("1.1.0")]


def test_version_that_came_up_after_its_sync_had_failed_is_recorded_by_the_next_gate():
    stack = Stack(tool="argo")
    stack.commit("1.1.0")
    stack.commit("2.0.0", ("web", "hangs"))
    stack.live["web"].is_ready = True
    assert stack.commit("2.1.0"), stack.decision.blocking
    recorded = [str(event.version) for event in stack.receipt.history if event.action == "applied"]
    assert recorded == ["1.1.0", "2.0.0", "2.1.0"]
