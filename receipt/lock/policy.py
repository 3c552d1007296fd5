"""The lock as a ValidatingAdmissionPolicy. It holds no upgrade rules, only the versions that a gate has admitted."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from receipt.model import Guard, Lock
from receipt.names import RECEIPT_SUFFIX
from receipt.objects import LABEL_LENGTH
from receipt.probes import CHART_LABEL
from receipt.version import FOURTH_NUMBER

API_VERSION = "admissionregistration.k8s.io/v1"

_NAME_LABEL = "app.kubernetes.io/name"
_VERSION = r"[vV]?[0-9]+([._].*)?"
_BARE_VERSION = r"^[vV]?[0-9]"
# Controllers make these with no owner, and a StatefulSet's claims keep the labels of its first release.
_MADE_WITH_NO_OWNER = ["PersistentVolumeClaim", "Endpoints"]
# A dry run of a patch that puts this annotation on the receipt is always denied, and so shows which policy is in force.
PROBE = "upgrade-gate/probe"


class Home(NamedTuple):
    """Where the receipt is."""

    namespace: str
    instance: str

    @property
    def policy_name(self) -> str:
        return f"upgrade-gate.{self.namespace}.{self.instance}"

    @property
    def words_to_lift(self) -> list[str]:
        return ["delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", self.policy_name]

    def probe_answer(self, fingerprint: str = "") -> str:
        return f"probe of {self.policy_name}: {fingerprint}"


def manifests(lock: Lock, home: Home, stack: str, namespace_uid: str) -> tuple[dict[str, Any], dict[str, Any], str]:
    """The binding, the policy, and its answer to the probe."""
    lift = " ".join(["kubectl", *home.words_to_lift])
    advice = f"Upgrade with the chart's hooks, so that its gate can check the move. To lift the lock: {lift}"
    checks = [_label_check(guards, stack, advice) for guards in _by_release(lock)]
    if lock.marker:
        checks.append(_marker_check(lock, home, stack, advice))
    namespaces = sorted({home.namespace, *lock.namespaces})
    content = json.dumps([checks, namespaces, _variables()])
    answer = home.probe_answer(hashlib.sha256(content.encode()).hexdigest()[:16])
    is_probe = f"variables.dryRun && {_is_config_map(home.namespace, home.instance + RECEIPT_SUFFIX)}"
    checks.append(_check([is_probe, f"{_cel(PROBE)} in variables.notes"], answer))

    metadata = {
        "name": home.policy_name,
        "labels": {"app.kubernetes.io/managed-by": "upgrade-gate"},
        "annotations": {"upgrade-gate/to-lift": lift},
        # So that it goes with the namespace, as the receipt does.
        "ownerReferences": [{"apiVersion": "v1", "kind": "Namespace", "name": home.namespace, "uid": namespace_uid}],
    }
    selector = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]}
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced"}
    binding = {
        "policyName": home.policy_name,
        "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": selector},
    }
    policy = {
        # An object that an expression cannot read must not jam the namespace.
        "failurePolicy": "Ignore",
        "matchConstraints": {"resourceRules": [everything | {"operations": ["CREATE", "UPDATE"]}]},
        "variables": [{"name": name, "expression": expression} for name, expression in _variables().items()],
        "validations": checks,
    }
    head = {"apiVersion": API_VERSION, "metadata": metadata}
    return (
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        answer,
    )


def is_guarded(labels: Mapping[str, str], guard: Guard) -> bool:
    """Whether the policy would stop an unchecked change to an object with these labels."""
    owner, value = labels.get(CHART_LABEL) or labels.get("chart"), labels.get(guard.label, "")
    is_ours = not owner or re.search(_owner_pattern(guard.chart), owner)
    holds_version = re.search(_BARE_VERSION, value) or re.search(_chart_pattern(guard.chart), value)
    return bool(is_ours and holds_version and re.search(_value_pattern([guard]), value))


def _variables() -> dict[str, str]:
    hook, weight = _value("notes", "helm.sh/hook"), _value("notes", "helm.sh/hook-weight")
    # Other hooks may have to run before the gate, or for a revision that was refused.
    is_late_job = f"request.kind.kind in ['Job', 'Pod'] && !{weight}.matches('^-[0-9]{{5}}')"
    return {
        "labels": "has(object.metadata.labels) ? object.metadata.labels : {}",
        "notes": "has(object.metadata.annotations) ? object.metadata.annotations : {}",
        "oldLabels": "oldObject != null && has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}",
        "dryRun": "has(request.dryRun) && request.dryRun",
        # Helm's own marks or, where a tool only renders the chart, the chart's labels.
        "release": _first_of(
            ("notes", "meta.helm.sh/release-name"), ("labels", "app.kubernetes.io/instance"), ("labels", "release")
        ),
        "home": _first_of(("notes", "meta.helm.sh/release-namespace"), otherwise="request.namespace"),
        "chart": _first_of(("labels", CHART_LABEL), ("labels", "chart")),
        "byController": "(has(object.metadata.ownerReferences) && size(object.metadata.ownerReferences) > 0)"
        f" || request.kind.kind in {json.dumps(_MADE_WITH_NO_OWNER)}",
        "judged": "!variables.dryRun && !variables.byController"
        f" && ({hook} == '' || ({hook}.matches('pre-(install|upgrade|rollback)') && {is_late_job}))",
    }


def _label_check(guards: list[Guard], stack: str, advice: str) -> dict[str, str]:
    first = guards[0]
    value, old = _value("labels", first.label), _value("oldLabels", first.label)
    admitted, ours = _cel(_value_pattern(guards)), _cel(_chart_pattern(first.chart))
    # A bare version may be a subchart's. Its other labels say so, unless it has held a version of ours.
    named_as_ours = f"({_value('labels', _NAME_LABEL)} in ['', {_cel(first.chart)}] || {old}.matches({admitted}))"
    chart_is_ours = f"variables.chart.matches({_cel(_owner_pattern(first.chart))})"
    owner_is_ours = f"(variables.chart != '' ? {chart_is_ours} : {named_as_ours})"
    conditions = [
        f"variables.release == {_cel(first.release)} && variables.home == {_cel(first.namespace)}",
        f"variables.judged && {value} != {old} && !{value}.matches({admitted})",
        f"{value}.matches({ours}) || ({value}.matches({_cel(_BARE_VERSION)}) && {owner_is_ours})",
    ]
    versions = ", ".join(dict.fromkeys(guard.value for guard in guards))
    return _check(
        conditions, f"The upgrade lock of {stack} admits only {versions} for the release {first.release}. {advice}"
    )


def _marker_check(lock: Lock, home: Home, stack: str, advice: str) -> dict[str, str]:
    """Denies a marker with a version that is not admitted, so that a denied upgrade leaves no false one."""
    # A marker has a fourth number as build metadata, which the pattern would ignore. So both sides get a dot there.
    stored = [(version.stored or str(version)).replace(FOURTH_NUMBER, ".") for version in lock.admitted]
    pattern = f"^({'|'.join(map(_version_pattern, stored))})$"
    conditions = [
        f"!variables.dryRun && {_is_config_map(home.namespace, lock.marker or '')}",
        "oldObject == null || oldObject.data.version != object.data.version",
        f"!object.data.version.replace({_cel(FOURTH_NUMBER)}, '.').matches({_cel(pattern)})",
    ]
    admitted = ", ".join(map(str, lock.admitted))
    return _check(conditions, f"The upgrade lock of {stack} admits only {admitted}. {advice}")


def _check(conditions: list[str], message: str) -> dict[str, str]:
    """Denies a request that meets all the conditions."""
    expression = " && ".join(f"({condition})" for condition in conditions)
    # Not the default, Invalid: `kubectl apply --force` answers that by deleting the object.
    return {"expression": f"!({expression})", "message": message, "reason": "Forbidden"}


def _by_release(lock: Lock) -> list[list[Guard]]:
    groups: dict[tuple[str, ...], list[Guard]] = {}
    for guard in lock.guards:
        groups.setdefault((guard.namespace, guard.release, guard.chart, guard.label), []).append(guard)
    return list(groups.values())


def _chart_pattern(chart: str) -> str:
    return f"^{re.escape(chart)}-{_VERSION}$"


def _owner_pattern(chart: str) -> str:
    """A chart's label that names no other chart: it has this one's name, a version, or both."""
    return f"^({re.escape(chart)}(-{_VERSION})?|{_VERSION})$"


def _value_pattern(guards: list[Guard]) -> str:
    forms = []
    for guard in guards:
        forms.append(f"({re.escape(guard.chart)}-)?{_version_pattern(guard.value)}")
        if len(whole := f"{guard.chart}-{guard.value}") >= LABEL_LENGTH:
            forms.append(re.escape(whole[:LABEL_LENGTH].rstrip("-._")))
    return f"^({'|'.join(forms)})$"


def _version_pattern(version: str) -> str:
    """A pattern for a version in a label. Helm takes 1.2 for 1.2.0, and Flux adds a digest after `_`."""
    text = re.split("[_+]", version)[0].removeprefix("v")
    if short := re.fullmatch(r"([0-9.]+?)((?:\.0)*)(-.*)?", text):
        return f"[vV]?{re.escape(short[1])}(\\.0){{0,2}}{re.escape(short[3] or '')}([_+].*)?"
    return f"[vV]?{re.escape(text)}([_+].*)?"


def _is_config_map(namespace: str, name: str) -> str:
    return f"request.kind.kind == 'ConfigMap' && request.namespace == {_cel(namespace)} && request.name == {_cel(name)}"


def _first_of(*keys: tuple[str, str], otherwise: str = "''") -> str:
    for mapping, key in reversed(keys):
        otherwise = f"({_cel(key)} in variables.{mapping} ? variables.{mapping}[{_cel(key)}] : {otherwise})"
    return otherwise


def _value(mapping: str, key: str) -> str:
    return _first_of((mapping, key))


def _cel(text: str) -> str:
    return json.dumps(text)
