"""Finds the ways in which a helmfile could walk past its gate, leave a false receipt or none, or contradict itself."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from receipt.about import VERSION
from receipt.bundle import Bundle
from receipt.errors import BadInput
from receipt.live_checks import Member
from receipt.probes import CHART_LABEL
from receipt.version import Version
from stack_tools.helmfile import (
    LABEL,
    Helmfile,
    Release,
    ReleaseValues,
    ambiguous_roots,
    value_as_text,
    values_of,
)
from stack_tools.lint.member_tasks import INIT_AGAIN, WHAT, lint_member_tasks
from stack_tools.problems import Gap, Problem, Unchecked
from stack_tools.series.traces import needs_no_gate

_OWN_FILE = "Give it a file of its own, and list that under `helmfiles:` with `selectors: []`."
_NO_HOOKS = re.compile(r"(^|\s)--no-hooks(=(1|t|true))?(\s|$)", re.IGNORECASE)
_UPDATE = "Run `stack-preflight init --helmfile` with the same environments, or correct `releases` and its vars."


def lint_environments(path: str, environments: Sequence[str], *, bundles_only: bool) -> Iterator[Problem | Unchecked]:
    """Lints each environment, and gives each problem once. A problem that only some have names them."""
    names = list(dict.fromkeys(environments))
    found: dict[Problem | Unchecked, list[str]] = {}
    for name in names or [""]:
        for one in dict.fromkeys(_lint_helmfile(path, name or None, bundles_only)):
            found.setdefault(one, []).append(name)
    for one, where in found.items():
        if isinstance(one, Problem) and len(where) < len(names):
            yield one._replace(message=f"In {' and '.join(where)}: {one.message}")
        else:
            yield one


def _lint_helmfile(path: str, environment: str | None, bundles_only: bool) -> Iterator[Problem | Unchecked]:
    helmfile = Helmfile(path, environment)
    own = [values_of(helmfile, release) for release in helmfile.releases if release.role and release.installed]
    gates = [given.release for given in own if given.release.role == "gate" and given.checks]
    writers = [given for given in own if given.release.role == "writer"]
    yield from ambiguous_roots(path)

    bundles: dict[Release, Bundle] = {}
    for given in own:
        try:
            if bundle := given.bundle():
                bundles[given.release] = bundle
        except BadInput as error:
            remedy = f"As it is, the {given.release.role} can do nothing."
            yield _problem("bundle-invalid", given.release, f"cannot read its bundle. {error}", remedy)

    if not gates and not (writers and all(needs_no_gate(bundles.get(writer.release)) for writer in writers)):
        yield _missing("gate", "stack-gate", path)
    if not writers:
        yield _missing("writer", "stack-receipt", path)
    for gate in gates:
        yield from _lint_gate(helmfile, gate)
    stacks = [(w, bundles[w.release]) for w in writers if w.release in bundles and _lists_members(w)]
    for writer in writers:
        if writer.release in bundles or not (writer.bundle_path or writer.text("bundle")):
            yield from _lint_writer(helmfile, writer.release, verifies=_lists_members(writer))
    yield from _lint_order(helmfile, gates, [writer.release for writer in writers])
    for given in own:
        yield from _lint_arguments(given.release)
        if given.release.role != "writer":
            yield from _lint_agreement(given, writers, bundles)
    yield from _lint_members(helmfile, stacks)
    for writer in writers:
        yield from _lint_age(writer)
    for gate in gates if stacks else ():
        yield from _lint_settings(helmfile, gate)
    if stacks and bundles_only:
        yield Unchecked(path, Gap(f"{WHAT} of each member", "--bundles-only leaves it out."))
    elif len(stacks) > 1:
        yield Unchecked(path, Gap(f"{WHAT} of each member", "Nothing says to which of the stacks a task reports."))
    elif stacks:
        yield from lint_member_tasks(helmfile, *stacks[0])


def _lint_settings(helmfile: Helmfile, release: Release) -> Iterator[Problem]:
    """A refusal tells the customer to put an adoption or a waiver into the values of their environment."""
    if not helmfile.takes_settings(release):
        message = "does not get the `upgradeGate` that a customer sets in the environment's values."
        remedy = (
            f"If `init` wrote its file: {INIT_AGAIN} Otherwise add this to a file of its `values`, and hand the "
            'environment\'s values to its helmfile: `upgradeGate: {{ .Values | get "upgradeGate" dict | toJson }}`.'
        )
        yield _problem("settings-ignored", release, message, remedy)


def _lists_members(writer: ReleaseValues) -> bool:
    document = writer.document()
    return bool(document and document.value.get("releases"))


def _missing(role: str, chart: str, path: str) -> Problem:
    remedy = f"Add a release of the chart {chart}, or give yours the label {LABEL}: {role}."
    remedy += " Its file must declare the environment."
    remedy += " One with `check: false` does not count." if role == "gate" else ""
    return Problem(f"{role}-missing", f"No release is the {role}.", remedy, path)


def _lint_gate(helmfile: Helmfile, gate: Release) -> Iterator[Problem]:
    if not gate.atomic:
        message = "keeps a refused revision, so a second `apply` can find no change and skip the gate."
        yield _problem("gate-skipped-on-retry", gate, message, "Set `atomic: true` on it.")
    if gate.id not in helmfile.unselectable:
        yield _problem("gate-skipped-by-selector", gate, "is left out when -l names another release.", _OWN_FILE)


def _lint_writer(helmfile: Helmfile, writer: Release, verifies: bool) -> Iterator[Problem]:
    always_runs = writer.id in helmfile.unselectable
    if always_runs and not verifies:
        message = "runs under every selector, and would record a stack that is only partly upgraded."
        remedy = "List the stack's `releases` in the bundle, or remove `selectors` from its entry under `helmfiles:`."
        yield _problem("writer-ignores-selector", writer, message, remedy)
    if verifies and not always_runs:
        message = "is left out when -l names another release, so an upgrade in stages is not recorded."
        yield _problem("writer-skipped-by-selector", writer, message, _OWN_FILE)


def _lint_order(helmfile: Helmfile, gates: list[Release], writers: list[Release]) -> Iterator[Problem]:
    first = "List the gate's file first, and alone, under `helmfiles:` of a root file."
    last = "List the writer's file last, and alone, under `helmfiles:` of a root file that has no releases."
    for release in (r for r in helmfile.releases if r.enabled and r.role != "gate"):
        # `needs` does not hold an uninstall back.
        ahead = [g for g in gates if g.precedes(release) and (release.installed or g.file is not release.file)]
        if gates and not ahead and release.installed:
            yield _problem("release-before-gate", release, f"can change before {gates[0].id} has passed.", first)
        elif gates and not ahead:
            yield _problem("uninstall-before-gate", release, f"is uninstalled before {gates[0].id} has passed.", first)
        behind = [w for w in writers if release.precedes(w) or (not release.installed and w.file is release.file)]
        if writers and release.role != "writer" and not behind:
            yield _problem("release-after-writer", release, f"can change after {writers[0].id} has recorded.", last)


def _lint_arguments(release: Release) -> Iterator[Problem]:
    for key in ("args", "syncArgs"):
        if any(_NO_HOOKS.search(str(argument)) for argument in release.file.defaults.get(key, [])):
            message = f"does its work in a hook, and `helmDefaults.{key}` has --no-hooks."
            yield _problem("hooks-disabled", release, message, "Remove that flag.")


def _problem(code: str, release: Release, message: str, remedy: str) -> Problem:
    return Problem(code, f"{release.id} {message}", remedy, os.path.relpath(release.file.path))


def _lint_agreement(
    given: ReleaseValues, writers: list[ReleaseValues], bundles: Mapping[Release, Bundle]
) -> Iterator[Problem]:
    """Compares a gate or a wait with the writer that is most like it, since a helmfile may hold several stacks."""
    yield from min((list(_differences(given, writer, bundles)) for writer in writers), key=len, default=[])


def _differences(given: ReleaseValues, writer: ReleaseValues, bundles: Mapping[Release, Bundle]) -> Iterator[Problem]:
    release = given.release
    namespaces = {given.receipt_namespace, writer.receipt_namespace} - {""}
    if len(namespaces) > 1 or release.context != writer.release.context:
        message = f"keeps its receipt where {release.id} does not look for it."
        remedy = "Give both the same `namespace` and `kubeContext`. A wait may name `receiptNamespace` instead."
        yield _problem("writer-elsewhere", writer.release, message, remedy)
    if release in bundles and writer.release in bundles:
        own, other = _settings(given, bundles[release]), _settings(writer, bundles[writer.release])
        # A wait that is told its migrations uses nothing but the instance.
        for key in ["instance"] if given.values.get("ids") else own:
            if own[key] != other[key]:
                message = f"and {writer.release.id} differ in `{key}`."
                yield _problem("values-differ", release, message, "Set it in one values file that both use.")


def _settings(given: ReleaseValues, bundle: Bundle) -> dict[str, object]:
    document = given.document()
    content = document.tidied().value if document else {}
    defaults = {name: value_as_text(v) for name, v in content.get("vars", {}).items()}
    return {
        "bundle": content | {"version": None},
        "version": bundle.version,
        "instance": given.text("instance") or bundle.stack,
        "vars": defaults | given.variables,
    }


def _lint_members(helmfile: Helmfile, stacks: list[tuple[ReleaseValues, Bundle]]) -> Iterator[Problem]:
    """Compares the writers' `releases` with what the helmfile installs in their cluster."""
    unlisted: dict[Release, str] = {}
    listed = set()
    for writer, bundle in stacks:
        file = writer.bundle_file
        home = writer.release.namespace or "default"
        near = [release for release in helmfile.installed(None) if release.context == writer.release.context]
        releases = {f"{release.namespace or home}/{release.name}": release for release in near}
        for member in bundle.members:
            release = releases.get(member.key)
            listed.add(release)
            if message := _disagreement(member, release):
                yield Problem("releases-disagree", f"{member.key} {message}", _UPDATE, file)
            elif release and member.verify and release.chart[1] is None:
                message = f"has no exact version, so it may not come out as {member.version}."
                remedy = "Give it one in the helmfile, or `verify: false` in the bundle."
                yield _problem("release-unpinned", release, message, remedy)
        unlisted |= dict.fromkeys(near, file)
    for release, file in unlisted.items():
        if release not in listed:
            yield Problem("releases-disagree", f"{release.id} is installed, but is no member.", _UPDATE, file)


def _disagreement(member: Member, release: Release | None) -> str | None:
    if not member.verify:
        return None
    if release is None:
        return "is a member, but is not installed."
    chart, version = release.chart
    if chart != member.chart:
        return f"has the chart {chart}, but the bundle says {member.chart}."
    # Another label may well hold another version than the chart's.
    if version and version != member.version and member.label == CHART_LABEL:
        return f"is at {version}, but the bundle says {member.version}."
    return None


def _lint_age(writer: ReleaseValues) -> Iterator[Problem]:
    release = writer.release
    is_our_copy = release.local_chart == os.path.abspath(release.file.beside("chart-snippets/stack-receipt"))
    if is_our_copy and (version := release.chart[1]) and version < Version.parse(VERSION):
        yield _problem(
            "layout-outdated", release, f"was set up by version {version}, and lacks the fixes since.", INIT_AGAIN
        )
