"""Generated orders of helmfile commands. tests/model/stack.py holds what each step checks."""

import random
from collections import Counter

from tests.model.stack import APPS, DATA, VERSIONS, Stack

NAMES = [*DATA, *APPS]


def next_step(stack, chance):
    action = chance.choice(["helmfile"] * 10 + ["end_task", "end_task", "switch_search", "destroy"])
    if action == "end_task":
        return action, chance.choice(["complete", "failed"])
    if action == "destroy":
        return action, chance.choice(NAMES)
    if action == "switch_search":
        return (action,)
    here = VERSIONS.index(str(stack.highest))
    version = VERSIONS[max(0, min(here + chance.choice([0, 0, 0, 1, 1, 1, 2, 3, -1, -2]), len(VERSIONS) - 1))]
    one = chance.choice(NAMES)
    selected = chance.choice([NAMES, NAMES, NAMES, DATA, APPS, [one], [name for name in NAMES if name != one], []])
    failure = chance.choice([None, None, (chance.choice(NAMES), chance.choice(["before", "after"]))])
    task = chance.choice(["complete", "complete", "failed", "running"])
    return action, version, chance.choice(["apply", "sync"]), selected, failure, task


def run(seed, outcomes):
    chance, stack = random.Random(seed), Stack()
    steps = [("helmfile", chance.choice(VERSIONS[:3]), "sync", chance.choice([NAMES, NAMES, DATA]))]
    try:
        stack.helmfile(*steps[0][1:])
        for _ in range(1 + seed % 8):
            steps.append(next_step(stack, chance))
            getattr(stack, steps[-1][0])(*steps[-1][1:])
            outcomes.update([stack.decision.verdict, *(event.action for event in stack.receipt.history[-1:])])
        steps.append(("helmfile", str(stack.highest)))
        assert stack.helmfile(str(stack.highest)), "a retry does not finish"
    except AssertionError as error:
        raise AssertionError(f"seed {seed}: {error}\n" + "\n".join(map(str, steps))) from error


def test_no_order_records_what_is_not_running_or_gets_past_a_refusal_and_a_retry_always_finishes():
    outcomes = Counter()
    for seed in range(2000):
        run(seed, outcomes)
    assert min(outcomes[name] for name in ("allowed", "refused", "began", "applied", "withdrew")) > 100, outcomes
