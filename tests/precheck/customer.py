"""A customer on a plain cluster who does what each refusal of the precheck says, and nothing else."""

import json
import re
from dataclasses import replace

from tests.precheck.cases import recorded
from tests.world import V

HOP = re.compile(r"[Ii]nstall the latest (?:release below (\S+)|(\d+)(?:\.(\d+))?\.x)(?: \((.*?)\))? first")


class Customer:
    def __init__(self, case):
        self.case, self.steps = case, 0
        self._goals = [case.target]
        # Going back and a blocked release have no way to the target but a waiver.
        blocked = case.bundle.policy.block_on(V(case.target)) or "recalls" in json.dumps([case.receipt, case.finished])
        # This customer knows no prereleases, and no blocked range that reaches the end of a line.
        rules = json.dumps([case.fields.get("policy"), case.fields.get("migrations")])
        is_hard = re.search(r'(version|through|Before)": "[^"]+-rc', rules) or any(
            entry.end and entry.end.line != entry.version.line for entry in case.bundle.policy.blocked
        )
        is_plain = bool(case.runs) and not case.was_rolled_back
        self.is_followed = is_plain and V(case.runs) < V(case.target) and not (blocked or is_hard)

    def act_on(self, line):
        """Changes the cluster, the values or the target. False once the first target is installed."""
        self.steps += 1
        assert self.steps < 400, "the advice goes round in a circle"
        if not line:
            self._install(self._goals.pop())
        elif "set the digest" in line:
            self.case = replace(self.case, digest="")
        elif "Wait for the rollout" in line or "until Helm says" in line:
            self.case = replace(self.case, rollout={"kind": "Deployment", "spec": {"replicas": 0}}, failed_since="")
        elif (
            "older than" in line and V(self.case.runs) < self.case.bundle.policy.receipts_since and not self.case.marker
        ):
            self._aim_at(line)
        elif flag := re.search(r"`--set-string (\S+)`", line):
            pairs = re.findall(r"adopt\.(\w+)=([^,]+)", flag[1].replace("INSTALLED_VERSION", self.case.runs))
            self.case = replace(self.case, values=self.case.values | {"adopt": dict(pairs)})
        elif HOP.search(line):
            self._aim_at(line)
        elif exact := re.search(r"Install (\d\S+) first", line):
            self._goals.append(exact[1])
        elif named := re.search(r"No workload was changed\. (\S+) (is running|has failed|has no)", line):
            self.case = replace(self.case, receipt=(self.case.receipt or {}) | {f"migration.{named[1]}": "complete"})
        else:
            flag = re.search(r"Once it is done, add `--set-json 'upgradeGate\.waivers=(\S+)'`", line)
            assert flag, "the advice shows no way on"
            self.case = replace(self.case, values=self.case.values | {"waivers": json.loads(flag[1])})
        if self._goals:
            self.case = replace(self.case, target=self._goals[-1])
        return bool(self._goals)

    def _aim_at(self, line):
        """Chooses the latest release that fits the words. Every minor has 99 patches."""
        below, major, minor, terms = HOP.search(line).groups("")
        end = V(below) if below else V(f"{major}.{minor}").next_minor if minor else V(major).next_major
        if end.patch:
            hop = V(f"{end.major}.{end.minor}.{end.patch - 1}")
        else:
            hop = V(f"{end.major}.{end.minor - 1}.99" if end.minor else f"{end.major - 1}.{self._last_minor(end)}.99")
        assert f"not {hop}" not in terms
        assert all(V(start) <= hop for start in re.findall(r"(\S+) or later", terms))
        assert V(self.case.runs) < hop < V(self._goals[-1]), f"{hop} is not on the way"
        self._goals.append(str(hop))

    def _last_minor(self, end):
        """High enough for all that the bundle names in the major before `end`."""
        named = re.findall(rf"(?<![\d.]){end.major - 1}\.(\d+)", json.dumps([self.case.fields, self.case.runs]))
        return max(map(int, named), default=0)

    def _install(self, version):
        case = self.case
        states = {
            key.removeprefix("migration."): text for key, text in (case.receipt or {}).items() if "migration." in key
        }
        states = {entry.id: "running" for entry in case.bundle.migrations if entry.runs_in(V(version))} | states
        self.case = recorded(case, version, states)
