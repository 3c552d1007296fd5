"""Puts each case to the real templates, in one call of Helm, and to the gate's rules. `make soak` runs this module."""

import json
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from preflight.decide import decide
from preflight.observe import observe
from preflight.record import last_ran
from preflight.request import Request
from preflight.saved import SavedObjects
from receipt import codec
from receipt.document import Document
from receipt.errors import fact
from receipt.objects import Resource
from receipt.safety.commands import Commands
from receipt.settings import parse_settings
from receipt.store import Loaded
from receipt.text import parse_time
from tests.harness import tools
from tests.harness.charts import LIBRARY, Charts
from tests.precheck.cases import MARKER, case_of, has_unquoted_version
from tests.precheck.customer import Customer
from tests.world import NOW, V

# The findings that the precheck knows.
KNOWN = {"major-skipped", "minor-skipped", "stop-skipped", "barrier-crossed", "downgrade", "version-blocked"}
KNOWN |= {"migration-skipped", "migration-incomplete", "receipt-missing", "adoption-mismatch"}
KNOWN |= {"rollout-unfinished", "version-unknown"}
JUDGE = """
kind: Refusals
found:
{{- range .Files.Get "cases.json" | fromJsonArray }}
  {{- $rollouts := list }}
  {{- range .manifests }}{{ $rollouts = append $rollouts (include "upgrade-gate.v2._rollout" . | fromJson) }}{{ end }}
  {{- $_ := set .cluster "rollouts" $rollouts }}
  - {{ pick (include "upgrade-gate.v2._precheck" . | fromJson) "refusal" "ran" "waivers" | toJson }}
{{- end }}
"""


def prechecks(cases):
    """The precheck's line for each case, which is empty if it says nothing."""
    return [verdict.get("refusal", "") for verdict in verdicts(cases)]


def verdicts(cases, library=LIBRARY, helm=tools.HELM_3):
    with tempfile.TemporaryDirectory() as folder:
        chart = Charts(Path(folder)).make("1.0.0", include=JUDGE, library=library)
        (chart / "cases.json").write_text(json.dumps([_as_the_chart_sees(case) for case in cases]))
        text = tools.call(tools.helm(helm), "template", chart, "--show-only=templates/0.yaml")
    return [json.loads(line) for line in re.findall("(?m)^  - ({.*})$", text)]


def _as_the_chart_sees(case):
    """The config that `_config.tpl` would resolve, as far as the precheck reads it."""
    cluster = {"receipt": case.receipt or {}, "marker": case.marker or {}, "finished": case.finished or {}}
    cluster |= {"traces": {}, "footprint": {}, "isVisible": True}
    if not case.marker:
        cluster["traces"] = {"failedSince": case.failed_since}
        workloads = [
            {"name": "Deployment shop/web", "labels": labels, "images": case.images} for labels in case.workloads
        ]
        claims = [{"name": "PersistentVolumeClaim shop/data"}] * case.has_claim
        cluster |= {"footprint": {"workloads": workloads, "claims": claims}, "legacyValues": [case.legacy_value] * 2}
    config = {"release": "acme", "namespace": "shop", "instance": "acme", "chart": "acme", "valuesKey": "upgradeGate"}
    config |= {"markerName": MARKER, "finishedName": "acme-upgrade-finished", "revision": "1", "mode": "enforce"}
    config |= {"bundle": {"stack": "acme"} | case.fields, "version": case.target, "vars": case.variables}
    config |= {"imageDigest": case.digest, "manifests": case.manifests}
    return config | {"createRoles": True, "isAlone": case.is_alone, "values": case.values, "cluster": cluster}


def gate(case):
    """The gate's decision on a case, from the objects that its cluster would hold."""
    settings = parse_settings(Document("values", case.values))
    commands = Commands("acme", "shop", "acme")
    request = Request(case.bundle, case.bundle.version, NOW, settings=settings, commands=commands, marker=MARKER)
    failed_since = case.failed_since and parse_time(case.failed_since)
    request = replace(request, chart="acme", image_digest=case.digest, failed_since=failed_since or None, deployed="")
    receipt = case.receipt and fact(lambda: codec.decode(case.receipt, "receipt"))
    return decide(request, observe(request, Loaded("receipt", receipt or None), _Cluster(case)))


class _Cluster(SavedObjects):
    """Every workload and claim of a case is in its footprint."""

    def __init__(self, case):
        def named(kind, name, **content):
            return {"kind": kind, "metadata": {"namespace": "shop", "name": name, "labels": {}}, **content}

        markers = {MARKER: case.marker, "acme-upgrade-finished": case.finished}
        items = [named("ConfigMap", name, data=data) for name, data in markers.items() if data]
        items += case.manifests
        items += [named("PersistentVolumeClaim", "data")] * case.has_claim
        for probe in case.bundle.legacy_marker:
            if probe.config_map and case.legacy_value:
                items.append(named("ConfigMap", probe.config_map, data={probe.key: case.legacy_value}))
        super().__init__(items)

    def objects(self, resource, selector="", **query):
        return super().objects(Resource(resource.api_version, resource.plural, "shop"), **query)


def codes_in(line):
    return set(re.match(r"REFUSED: [^[]+\[(.*?)\]\. ", line)[1].split(", ")) if line else set()


def compare(case, verdict):
    """Raises AssertionError unless the precheck's verdict agrees with the gate."""
    line = verdict.get("refusal", "")
    decision, codes = gate(case), codes_in(line)
    refused = {finding.code for finding in decision.refusals}
    assert "\n" not in line, "the refusal has several lines"

    # With no gate behind it, the precheck refuses where it is in doubt.
    in_doubt = case.is_alone and case.runs is None and ("cannot be checked" in line or _adopts_in_doubt(case))
    if not (in_doubt or (case.is_alone and decision.verdict == "undecided")):
        assert codes <= refused, f"the precheck refuses what the gate does not: {sorted(codes - refused)}"

    if case.runs is not None and not has_unquoted_version(case.fields):
        optional = {entry["id"] for entry in case.fields.get("migrations", []) if "when" in entry}
        expected = {finding.code for finding in decision.refusals if finding.subject not in optional} & KNOWN
        assert codes == expected, f"the precheck misses {sorted(expected - codes)} on a plain cluster"
    elif case.is_alone and refused and not _adopts_in_doubt(case):
        assert line, f"the precheck alone lets through {sorted(refused)}"

    if case.runs is not None and "waivers" in verdict and decision.verdict == "allowed":
        ran = last_ran(decision)
        assert ran == (V(verdict["ran"]) if "ran" in verdict else None), f"the precheck does not say that {ran} has run"
    has_a_route_to_find = not ("barrier-crossed" in codes or case.bundle.migrations)
    if case.runs and "There is no route" in line and has_a_route_to_find:
        assert decision.closed_hop or decision.move.policy.lines, "the precheck finds no route where the gate has one"


def _adopts_in_doubt(case):
    """The gate takes no adoption beside a receipt or a marker. The precheck alone takes one in any doubt."""
    return "adopt" in case.values and (case.receipt or case.marker or len(case.workloads) > 3)


def run(seeds, follow_every=10, **options):
    """Compares the cases of some seeds. The customers of some of them go on to follow the advice, in further cases."""
    counts = Counter()
    waiting = [(seed, Customer(case_of(seed))) for seed in seeds]
    while waiting:
        found = verdicts([customer.case for _, customer in waiting], **options)
        going_on = []
        for (seed, customer), verdict in zip(waiting, found, strict=True):
            line = verdict.get("refusal", "")
            counts.update(["cases", *codes_in(line)])
            try:
                compare(customer.case, verdict)
                if follow_every and seed % follow_every in (0, 1) and customer.is_followed:
                    if customer.act_on(line):
                        going_on.append((seed, customer))
                    else:
                        counts["arrived"] += customer.steps > 1
            except AssertionError as error:
                raise AssertionError(f"seed {seed}: {error}\n{line}\n{customer.case}") from error
        waiting = going_on
    return counts


if __name__ == "__main__":
    count, start, batch = int(sys.argv[1]), time.monotonic(), 2500
    with ProcessPoolExecutor() as pool:
        batches = [range(first, min(first + batch, count)) for first in range(0, count, batch)]
        total = sum(pool.map(run, batches), Counter())
    print(f"The precheck agrees with the gate on {count:,} seeds, in {time.monotonic() - start:.0f} s: {dict(total)}")
