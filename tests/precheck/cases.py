"""Bundles and clusters, the same for the same seed. A case holds only what a file or an API server would hold."""

import json
import random
import re
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import yaml

from receipt.bundle import ONLY_IN_RULES
from receipt.errors import BadInput
from receipt.model import Waiver
from stack_tools.catalogue import all_rules
from tests.harness.charts import BUNDLE
from tests.harness.tools import ROOT
from tests.world import V, bundle

MARKER = "acme-upgrade-marker"
SUFFIXES = [""] * 12 + [".1", ".10", ".2-rc.1", "-rc.1", "-rc.2", "-rc.10", "-hotfix-1", "-1", "+build.7"]
DOWNGRADES = ["within-major", "one-step", "within-minor", "never"]
STORED_DOWNGRADES = ["within-major", "one-major", "one-minor", "one-minor-within-major", "within-minor", "never"]
TIMES = [f"2030-01-01T00:00:0{second}Z" for second in range(3)]
DIGESTS = [f"sha256:{digit * 64}" for digit in "ab"]
PAGE = (ROOT / "docs/vendor/policies.md").read_text()


@dataclass(frozen=True)
class Case:
    fields: dict
    target: str
    variables: dict = field(default_factory=dict)
    # True for the precheck alone, and False under `guard`.
    is_alone: bool = False
    # The keys of each ConfigMap, or None.
    receipt: dict | None = None
    marker: dict | None = None
    finished: dict | None = None
    legacy_value: str | None = None
    # The labels of each workload of the footprint.
    workloads: tuple = ()
    images: tuple = ()
    # The rest of each of those workloads. By default it wants no pods.
    rollout: dict = field(default_factory=lambda: {"kind": "Deployment", "spec": {"replicas": 0}})
    failed_since: str = ""
    # The digest that values pin.
    digest: str = ""
    has_claim: bool = False
    values: dict = field(default_factory=dict)
    # The version that truly runs, if the cluster is a plain one. "" on a fresh cluster.
    runs: str | None = None
    was_rolled_back: bool = False

    @cached_property
    def bundle(self):
        return bundle(self.target, self.variables, **self.fields)

    @property
    def manifests(self):
        pod = {"template": {"spec": {"containers": [{"image": image} for image in self.images]}}}
        metadata = self.rollout.get("metadata", {}) | {"namespace": "shop", "name": "web"}
        return [
            self.rollout | {"metadata": metadata | {"labels": labels}, "spec": self.rollout["spec"] | pod}
            for labels in self.workloads
        ]


@cache
def published():
    """Every policy of the catalogue, and those of the manual's table of other rules."""
    found = []
    for rules in all_rules():
        fields = rules.document.only("vars").value
        policy = {key: value for key, value in rules.document.value["policy"].items() if key not in ONLY_IN_RULES}
        found.append(fields | {"policy": policy})

    def row(start):
        return yaml.safe_load("{" + re.search(f"`{{?({start}.*?)}}?`", PAGE)[1].replace("…", "https://a.example") + "}")

    found += [{"policy": {"stops": [row("version: 24")]}}, {"policy": row("lines: ")}, {"policy": row("barriers: ")}]
    return [*found, {"migrations": [{"id": "backfill", "introducedIn": "1.3.0"} | row("requiredBefore")]}]


def _random_fields(chance):
    def release():
        return f"{chance.randrange(5)}.{chance.randrange(5)}.{chance.choice([0, 0, 0, 2])}"

    def line():
        return chance.choice(["", "", "v"]) + release().removesuffix(chance.choice([".0", ".0", "none"]))

    def suffix():
        return chance.choice([""] * 14 + ["-rc.1", "-rc.2"])

    def point():
        return release() + end if (end := suffix()) else line()

    def some(make, most=3):
        return [make(number) for number in range(chance.randrange(most + 1))]

    def sometimes(share, **keys):
        return keys if chance.random() < share else {}

    step = chance.choice(["major"] * 4 + ["minor"] * 3 + ["any", "none"])
    policy = {"step": step} if step != "major" or chance.random() < 0.3 else {}
    if step in ("major", "minor"):
        listed = [f"{a}.{b}" for a in range(6) for b in range(5)] if step == "minor" else list(map(str, range(6)))
        policy |= sometimes(0.3, maxSteps=chance.choice([2, 2, "3"]))
        policy |= sometimes(0.3, lines=chance.sample(listed, len(listed) * 2 // 3))
    policy |= sometimes(0.4, downgrade=chance.choice(DOWNGRADES))
    policy |= sometimes(0.25, suffixes="ignore")
    policy |= sometimes(0.5, receiptsSince=chance.choice(["1.1.0", "1.0.0", "2.0.0-rc.1", "0.3.2"]))
    through = [point(), str(chance.randrange(5))]
    policy["stops"] = some(
        lambda _: {"version": point()} | sometimes(0.3, through=chance.choice(through)) | sometimes(0.25, when="search")
    )
    policy |= sometimes(0.2, barriers=some(lambda _: {"version": point()} | sometimes(0.3, when="search"), 2))
    minors = some(lambda _: release().rpartition(".")[0], 9)
    ranges = [{"version": f"{minor}.3"} | sometimes(0.3, through=f"{minor}.4") for minor in minors]
    ranges += some(lambda _: {"version": point(), "through": chance.choice(through)}, 1)
    policy |= sometimes(0.3, blocked=ranges)
    migrations = some(
        lambda number: (
            {"id": f"fill.{number}", "introducedIn": release() + chance.choice([""] * 9 + ["-rc.2"])}
            | sometimes(0.4, requiredBefore=release() + suffix())
            | sometimes(0.15, when="search")
            | sometimes(0.2, irreversible=True)
        )
    )
    return {"vars": {"search": chance.random() < 0.5}, "policy": policy} | sometimes(0.6, migrations=migrations)


def _versions_near(fields, chance):
    """Mostly at the edges that a bundle names, since a wrong comparison shows only there."""
    named = re.findall(
        r"(?<![\w.])[0-9]+(?:\.[0-9]+){0,2}", json.dumps([fields.get("policy"), fields.get("migrations")])
    )
    prereleases = re.findall(r"[0-9.]+-rc", json.dumps(fields))
    while True:
        if prereleases and chance.random() < 0.3:
            yield chance.choice(prereleases) + chance.choice(["", ".1", ".1.1", ".2", ".10"])
        numbers = [chance.randrange(6), chance.randrange(5), chance.randrange(4)]
        if named and chance.random() < 0.7:
            near = V(chance.choice(named))
            numbers = [near.major, near.minor, near.patch]
            numbers[chance.randrange(3)] += chance.choice([-1, 0, 0, 1])
        text = ".".join(str(max(number, 0)) for number in numbers) + chance.choice(SUFFIXES)
        yield chance.choice([""] * 9 + ["v"]) + text


def recorded(case, version, states=None, **installed):
    """The cluster as a gate and a writer leave it, or as the precheck alone does."""
    marker = {"version": version} | ({"downgrade": installed["downgrade"]} if "downgrade" in installed else {})
    case = replace(case, receipt=None, finished=None, legacy_value=None, workloads=({},), runs=version)
    case = replace(case, failed_since="", digest="", was_rolled_back=False)
    if case.is_alone:
        marker |= {"stack": "acme", "precheckedAfter": "none"}
        marker |= {"switchedOn": "search"} if installed.get("switches", {}).get("search") else {}
        return replace(case, marker=marker, finished=marker)
    installed = {"version": version, "digest": "sha256:0", "marker": MARKER} | installed
    receipt = {"stack": "acme", "version": version, "digest": "sha256:0", "installed": json.dumps(installed)}
    reports = {f"migration.{name}": state for name, state in (states or {}).items()}
    return replace(case, receipt=receipt | reports, marker=marker)


def _plain_cluster(case, chance, version):
    states = ["complete"] * 5 + [" Complete", "running", "failed", '{"state": "running", "job": "shop/fill"}']
    started = [
        entry["id"] for entry in case.fields.get("migrations", []) if V(entry["introducedIn"]) <= V(version).core
    ]
    reports = {name: chance.choice(states) for name in started if chance.random() < 0.85}
    label = version.replace("+", "_")
    others = ["by hand", "uninstalled", "label", "image", "key", "renamed", "unversioned", "lost", "fresh"]
    match chance.choice(["recorded"] * 8 + ["uninstalled"] * 2 + others):
        case "recorded":
            installed = {"downgrade": chance.choice(STORED_DOWNGRADES)} if chance.random() < 0.3 else {}
            installed |= {"switches": {"search": chance.random() < 0.5}} if chance.random() < 0.5 else {}
            writer = replace(case, is_alone=chance.random() < (0.8 if case.is_alone else 0.1))
            return replace(recorded(writer, version, reports, **installed), is_alone=case.is_alone)
        case "by hand":
            return replace(case, receipt={"version": f"{version}\n"}, workloads=({},), runs=version)
        case "uninstalled":
            left = recorded(case, version, reports, downgrade=chance.choice(STORED_DOWNGRADES))
            return replace(left, marker=None, workloads=(), has_claim=chance.random() < 0.5)
        case "label":
            name, value = chance.choice([("helm.sh/chart", f"acme-{label}"), ("app.kubernetes.io/version", label)])
            workloads = ({name: value}, {}, {"helm.sh/chart": "db-2-9.1.0", "app.kubernetes.io/version": "17"})
            return replace(
                case, fields=case.fields | {"legacyMarker": {"label": name}}, workloads=workloads, runs=version
            )
        case "image":
            fields = case.fields | {"legacyMarker": {"image": "(?:^|/)server:(.+)"}}
            images = (f"registry:5000/acme/server:{V(version).core}-alpine", "db-server:9.1.0", "server:latest")
            return replace(case, fields=fields, workloads=({},), images=images, runs=str(V(version).core))
        case "key":
            fields = case.fields | {"legacyMarker": {"configMap": "info", "key": "version"}}
            return replace(case, fields=fields, legacy_value=version, workloads=({},), runs=version)
        case "renamed":
            fields = case.fields | {"formerly": {"stacks": ["old"], "charts": ["old"]}}
            if chance.random() < 0.5:
                left = recorded(replace(case, fields=fields), version, reports)
                return replace(left, receipt=left.receipt and left.receipt | {"stack": "old"})
            fields["legacyMarker"] = [{"label": "version"}, {"label": "helm.sh/chart"}]
            return replace(case, fields=fields, workloads=({"helm.sh/chart": f"old-{label}"},), runs=version)
        case "unversioned":
            return replace(case, workloads=chance.choice([(), ({},)]), has_claim=True, runs=version)
        case "lost":
            return replace(case, marker={"version": version}, workloads=({},), runs=version)
    return replace(case, runs="")


def _random_rollout(chance):
    """Mostly a status that a controller could write."""
    kind, pods = chance.choice(["Deployment", "StatefulSet", "DaemonSet"]), chance.randrange(4)
    updated, ready = (chance.choice([pods, chance.randint(0, pods)]) for _ in range(2))
    status = {"replicas": pods, "updatedReplicas": updated, "readyReplicas": ready}
    status = {key: count for key, count in status.items() if count}
    if kind == "DaemonSet":
        status = {"desiredNumberScheduled": pods, "currentNumberScheduled": pods, "numberReady": ready}
        status |= {"updatedNumberScheduled": updated} if updated else {}
    elif kind == "StatefulSet":
        status |= {"currentRevision": "a", "updateRevision": chance.choice("abb")}
    else:
        reason = chance.choice(["NewReplicaSetAvailable", "ReplicaSetUpdated"])
        status["conditions"] = [{"reason": reason, "lastUpdateTime": chance.choice(TIMES)}]
    writes = [
        {"manager": manager, "time": chance.choice(TIMES), "fieldsV1": {"f:spec": {part: {}}}}
        for manager, part in (("helm", "f:template"), ("kubectl", chance.choice(["f:template", "f:replicas"])))
    ]
    return {
        "kind": kind,
        "metadata": {"generation": 2, "managedFields": writes},
        "spec": {} if kind == "DaemonSet" else {"replicas": chance.choice([0, 1, 2, 3, 3])},
        "status": status | {"observedGeneration": chance.choice([1, 2, 2, 2, 2])},
    }


def _with_a_past(case, chance, versions):
    """The plain cluster with its pods, and with what earlier moves have left in its records."""
    if chance.random() < 0.5:
        case = replace(case, rollout=_random_rollout(chance))
    if chance.random() < 0.1:
        case = replace(case, digest=DIGESTS[0], images=(*case.images, f"web:1@{chance.choice(DIGESTS)}"))
    if not (case.receipt or case.marker) and chance.random() < 0.4:
        case = replace(case, failed_since=chance.choice(TIMES))

    def ran():
        return {"ran": min(case.runs, next(versions), key=V)} if case.runs and chance.random() < 0.5 else {}

    memory = {}
    if chance.random() < 0.15:
        entry = {"version": chance.choice([case.target, next(versions)])}
        entry |= {"through": str(V(entry["version"]).major)} if chance.random() < 0.3 else {}
        memory["recalls"] = json.dumps({"by": next(versions), "entries": [entry]})
    if chance.random() < 0.15:
        codes = ["major-skipped", "minor-skipped", "downgrade", "rollout-unfinished", "version-unknown"]
        waivers = [{"code": code, "to": case.target, "reason": "asked"} for code in codes[: 4 if case.is_alone else 5]]
        spent = [Waiver(**waiver | {"to": V(case.target)}).fingerprint for waiver in chance.sample(waivers, 2)]
        case, memory["spentWaivers"] = replace(case, values={"waivers": waivers}), json.dumps(spent)
    if case.receipt:
        return replace(case, receipt=case.receipt | memory | ran(), marker=case.marker and case.marker | ran())
    if not case.finished:
        return case
    if case.marker and case.is_alone and chance.random() < 0.2:
        # A rollback has brought this marker back.
        later = chance.choice([case.target, next(versions)])
        finished = case.finished | memory | {"version": later, "lowest": case.runs, "highest": case.runs}
        marker = case.marker | {"lowest": case.runs, "highest": case.runs}
        return replace(case, marker=marker, finished=finished, was_rolled_back=True)
    return replace(case, marker=case.marker and case.marker | ran(), finished=case.finished | memory)


REPORTS = ["complete", "pending", "done", '{"state": "pending", "startedAt": "2030-01-01T00:00:00Z"}']


def _troubled(case, chance, other):
    """The cluster after one mishap or one word of an operator's."""
    receipt, target = case.receipt or {}, str(V(case.target))
    low, high = sorted([case.runs or other, other], key=V)
    code = chance.choice(["major-skipped", "minor-skipped", "downgrade", "receipt-missing", "adoption-mismatch"])
    waivers = [{"code": code, "to": chance.choice([target, target, other]), "reason": "asked"}]
    for kind, name in (("stops", "stop-skipped"), ("barriers", "barrier-crossed")):
        entries = case.fields.get("policy", {}).get(kind, [])
        waivers += [waivers[0] | {"code": name, "subject": str(entry["version"]).lstrip("v")} for entry in entries[:2]]
    migration = next((entry["id"] for entry in case.fields.get("migrations", [])), "fill.0")
    declared = {"introducedIn": low, "undone": chance.random() < 0.7, "irreversible": chance.random() < 0.3}
    one_way = {"introducedIn": chance.choice([low, high]), "irreversible": True, "newForm": chance.random() < 0.5}
    one_way |= {"requiredBefore": str(V(high).next_minor)} if chance.random() < 0.5 else {}
    event = {"id": "a1", "at": "2030-01-01T00:00:00Z", "by": "helm/acme", "action": "applied", "version": other}
    before = {"lowest": chance.choice([low, low, "unknown"]), "highest": chance.choice([low, high])}
    by_precheck = {
        "version": other,
        "stack": "acme",
        "precheckedAfter": chance.choice(["none", "none", "unsigned", "a1"]),
    }
    adoption = {"version": chance.choice([case.runs or other, other]), "to": chance.choice([target, high])}
    in_receipt = [
        {"attempt": json.dumps({"lowest": low, "highest": high, "to": other})},
        {f"waiver.{number}": json.dumps(waiver) for number, waiver in enumerate(waivers)},
        {"declared": json.dumps({migration: declared})},
        {f"migration.{migration}": chance.choice(["done", "{", "", '{"state": "complete", "reason": "checked"}'])},
        {"declared": json.dumps({migration: one_way}), f"migration.{migration}": chance.choice(REPORTS)},
        {"history": json.dumps([event])},
        {"digest": "sha256:1"},
        chance.choice([{"format": "2"}, {"stack": "other"}, {"installed": "{"}, {"version": "latest"}]),
    ]
    changes = [{"receipt": receipt | keys} for keys in in_receipt] + [
        {"marker": None},
        {"marker": {"version": chance.choice([other, other, "latest"])}},
        {"marker": by_precheck | before},
        {"marker": by_precheck | before, "finished": by_precheck | before},
        {"marker": None, "finished": by_precheck},
        {"values": {"waivers": waivers}},
        {"values": {"adopt": adoption | {"reason": "seen"}}},
        {"values": {"adopt": adoption | {"reason": "seen"}}, "receipt": None, "finished": None},
        {"workloads": (*case.workloads, {"helm.sh/chart": chance.choice([f"acme-{V(other)}", "acme"])})},
    ]
    return replace(case, runs=None, **chance.choice(changes))


def case_of(seed):
    """Every tenth case has a published policy."""
    chance = random.Random(seed)
    while True:
        fields = published()[seed // 10 % len(published())] if seed % 10 == 0 else _random_fields(chance)
        versions = _versions_near(fields, chance)
        variables = {name: chance.random() < 0.5 for name in fields.get("vars", {}) if chance.random() < 0.5}
        is_alone = not fields.get("migrations") and not has_unquoted_version(fields) and chance.random() < 0.6
        installed, target = next(versions), next(versions)
        if chance.random() < 0.5:
            installed, target = sorted([installed, target], key=V)
        case = Case({"footprint": BUNDLE["footprint"]} | fields, target, variables, is_alone)
        try:
            assert case.bundle
        except BadInput:
            continue
        case = _with_a_past(_plain_cluster(case, chance, installed), chance, versions)
        for _ in range(chance.choice([0, 0, 0, 1, 1, 2])):
            case = _troubled(case, chance, next(versions))
        return case


def has_unquoted_version(fields):
    return any(isinstance(line, float) for line in fields.get("policy", {}).get("lines", []))
