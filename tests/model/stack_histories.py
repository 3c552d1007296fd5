"""Generated histories of a stack under helmfile, Argo CD and Flux. `make soak` runs this module.

stack.py holds what each step checks.
"""

import copy
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.model.stack import APPS, DATA, VERSIONS, Stack

NAMES = [*DATA, *APPS]
TOOLS = ["helmfile", "helmfile", "argo", "flux"]


def next_step(stack, chance):
    action = chance.choice(["apply"] * 20 + ["end_task", "switch_search"] * 3 + ["destroy", "destroy", "lose_receipt"])
    if action == "end_task":
        return action, chance.choice(["complete", "failed"])
    if action == "destroy":
        return action, chance.choice(NAMES)
    if action != "apply":
        return (action,)
    here = VERSIONS.index(str(stack.highest))
    version = VERSIONS[max(0, min(here + chance.choice([0, 0, 0, 1, 1, 1, 2, 3, -1, -2]), len(VERSIONS) - 1))]
    if stack.receipt.attempt and stack.receipt.version and chance.random() < 0.2:
        version = str(stack.receipt.version)  # A revert.
    failure = chance.choice([None, None, (chance.choice(NAMES), chance.choice(["before", "after", "hangs"]))])
    task = chance.choice(["complete", "complete", "failed", "running"])
    if stack.tool != "helmfile":
        return "commit", version, failure, task
    one = chance.choice(NAMES)
    selected = chance.choice([NAMES, NAMES, NAMES, DATA, APPS, [one], [name for name in NAMES if name != one], []])
    return "helmfile", version, chance.choice(["apply", "sync"]), selected, failure, task


def check_ways_out(stack):
    """The installed release and a fixed one can each be reached with no waiver, and then its patch."""
    if not stack.receipt.version and stack.has_lost_receipt:
        return
    ends = {"a retry or a fix": stack.highest, "the way back": stack.receipt.version}
    for way, version in ends.items():
        if version:
            own = copy.deepcopy(stack)
            patch = str(version.next_patch)
            for target in [str(version), patch] if way == "the way back" or stack.tool == "helmfile" else [patch]:
                if not own.apply_whole(target) and own.decision.blocking == {"release-mismatch"} and own.search:
                    assert "stayed behind" in own.decision.refusals[0].summary, f"{way} is refused"
                    own.switch_search()
                    own.apply_whole(target)
                assert own.decision.verdict == "allowed", f"{way} is refused at {target}: {own.decision.blocking}"
            assert (str(own.receipt.version), own.receipt.attempt) == (patch, None), f"{way} is not recorded"


def run(seed):
    chance, outcomes = random.Random(seed), Counter()
    stack, first = Stack(tool=TOOLS[seed % len(TOOLS)]), chance.choice(VERSIONS[:3])
    steps = [("commit", first)]
    if stack.tool == "helmfile":
        steps = [("helmfile", first, "sync", chance.choice([NAMES, NAMES, DATA]))]
    try:
        getattr(stack, steps[0][0])(*steps[0][1:])
        for _ in range(1 + seed // 4 % 8):
            steps.append(next_step(stack, chance))
            getattr(stack, steps[-1][0])(*steps[-1][1:])
            outcomes.update([stack.decision.verdict, *(event.action for event in stack.receipt.history[-2:])])
            outcomes.update(stack.decision.blocking)
        check_ways_out(stack)
    except AssertionError as error:
        raise AssertionError(f"seed {seed}, {stack.tool}: {error}\n" + "\n".join(map(str, steps))) from error
    return outcomes


if __name__ == "__main__":
    count = int(sys.argv[1])
    with ProcessPoolExecutor() as pool:
        total = sum(pool.map(run, range(count), chunksize=250), Counter())
    print(f"None of {count:,} histories of a stack failed. Steps: {dict(total)}")
