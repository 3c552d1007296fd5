"""`check --helmfile`: judges every release that would change, before helmfile touches one."""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import yaml

from preflight import report
from receipt.errors import BadInput, GateError, Unreadable, explain
from receipt.safety.commands import Commands
from receipt.session import Session
from receipt.text import printable, table, warn
from stack_tools.changes.comparison import compare
from stack_tools.changes.parts import lasting_parts
from stack_tools.check.breakage import finding_of, live_objects
from stack_tools.check.judge import judge_of
from stack_tools.check.options import ChartCheckOptions
from stack_tools.check.verdict import Verdict
from stack_tools.check.waivers import Waived
from stack_tools.helm.history import History
from stack_tools.helmfile import Helmfile, Release, value_as_text
from stack_tools.manifests import all_merged
from stack_tools.member_charts import Remote

# With these, helmfile gives Helm another chart than the one that is named.
_PATCHES = ("jsonPatches", "strategicMergePatches", "transformers", "dependencies", "forceNamespace")


class _Row(NamedTuple):
    release: Release
    # A verdict, or "unchanged".
    result: str
    verdict: Verdict | None = None
    # Why there is no verdict.
    detail: str = ""

    @property
    def cells(self) -> list[str]:
        if not (verdict := self.verdict):
            return [self.release.id, "", "", self.result, ""]
        codes = dict.fromkeys(finding.code for finding in verdict.decision.findings)
        return [self.release.id, str(verdict.installed or ""), str(verdict.target), self.result, ", ".join(codes)]

    def as_text(self, colour: bool) -> str:
        if not self.verdict:
            return printable(self.detail)
        decision, route = self.verdict.decision, self.verdict.route
        if not (decision.findings or decision.notes):
            return ""
        text = self.verdict.as_text(colour, closing=False)
        if route.charts and not route.missing:
            text += f"\nNext, give this release `version: {route.charts[0].tag}`. Check that, apply it, and go on."
        return text

    def as_json(self) -> dict[str, Any]:
        names = {"release": self.release.name, "namespace": self.release.namespace or None, "verdict": self.result}
        return names | (self.verdict.as_json() if self.verdict else {"summary": self.detail})


def check_helmfile(options: ChartCheckOptions) -> int:
    _reject_flags_of_one_chart(options)
    helmfile = Helmfile(options.helmfile or ".", options.environment)
    releases = [release for release in helmfile.enabled_with_values() if options.release in (None, release.name)]
    if not releases:
        raise BadInput("The helmfile has no such release here. Check --helmfile, --environment and --release.")
    waivers = _waivers_by_release(options, releases)
    rows = []
    for number, release in enumerate(releases, 1):
        warn(f"[{number}/{len(releases)}] {release.id}")
        with tempfile.TemporaryDirectory(prefix="upgrade-gate-") as scratch:
            try:
                rows.append(_judge(helmfile, release, replace(options, waive=waivers[release.name]), scratch))
            except GateError as error:
                rows.append(_Row(release, "undecided", detail=f"UNDECIDED: {explain(error)}"))
    worst = next((one for one in ("refused", "undecided") if any(row.result == one for row in rows)), "allowed")
    if options.output == "json":
        print(json.dumps({"verdict": worst, "releases": [row.as_json() for row in rows]}, indent=2))
    else:
        print("\n\n".join(_blocks(rows)))
    return report.EXIT_STATUS[worst]


def _blocks(rows: list[_Row]) -> Iterator[str]:
    heading = ["RELEASE", "INSTALLED", "TARGET", "VERDICT", "FINDINGS"]
    yield printable("\n".join(table([heading, *(r.cells for r in rows)])))
    for row in rows:
        if text := row.as_text(report.wants_colour(sys.stdout)):
            # A waiver is for one release, so here it has that name before it.
            text = re.sub(r"--waive (?=[a-z])", f"--waive {row.release.name}=", text)
            yield f"{printable(row.release.id)}:\n{text}"


def _reject_flags_of_one_chart(options: ChartCheckOptions) -> None:
    of_chart = (options.bundle, options.chart_version, options.repo, options.values, options.helm_flags, options.var)
    of_move = (options.origin, options.to, options.receipt, options.instance, options.settings, options.stack_version)
    if any(of_chart) or any(of_move):
        raise BadInput("With --helmfile, the helmfile names each chart, its version and its values. Leave those out.")
    if options.rules and not options.release:
        raise BadInput("--rules is for one release of the helmfile. Name it with --release.")


def _waivers_by_release(options: ChartCheckOptions, releases: list[Release]) -> dict[str, list[str]]:
    waivers: dict[str, list[str]] = {release.name: [] for release in releases}
    for text in options.waive:
        name, _, waiver = text.partition("=")
        if name not in waivers or not waiver:
            raise BadInput(f"--waive {text}: names no release of the helmfile. Write RELEASE=CODE, as it is printed.")
        waivers[name].append(str(Waived.parse(waiver)))
    return waivers


def _judge(helmfile: Helmfile, release: Release, options: ChartCheckOptions, scratch: str) -> _Row:
    place = {"namespace": release.namespace or options.namespace, "context": release.context or options.context}
    options = replace(options, helmfile=None, release=release.name, **place)  # type: ignore[arg-type]
    session = Session(options)
    history = History(Commands(release.name, session.namespace, release.name, "", options.kubeconfig, options.context))
    if not release.installed:
        return _removal(release, options, session, history)
    is_patched = any(map(release.raw.get, _PATCHES))
    if not is_patched and _is_unchanged(release, history):
        return _Row(release, "unchanged")
    # helmfile renders a patched chart with no cluster, so its precheck sees nothing. The judge does ask one.
    patched = partial(helmfile.manifest, release) if is_patched else None
    verdict = judge_of(_as_helm_upgrade(release, options, scratch), scratch, patched).verdict()
    return _Row(release, verdict.decision.verdict, replace(verdict, next_command=""))


def _is_unchanged(release: Release, history: History) -> bool:
    """True if Helm has deployed this very chart with these very values. In doubt, the release is judged."""
    installed = history.installed
    if not installed or installed.later:
        return False
    # Helm's record does not show whether any of these has changed.
    settings = release.file.defaults | release.raw
    if release.local_chart or any(map(settings.get, ("set", "setString", "postRenderer"))):
        return False
    values = all_merged(release.raw.get("values", []))
    deployed = installed.deployed
    return release.chart == (deployed.chart, deployed.edition.version) and values == history.values(deployed)


def _removal(release: Release, options: ChartCheckOptions, session: Session, history: History) -> _Row:
    """Judges a release with `installed: false`, which helmfile would uninstall."""
    if not (history.installed and session.cluster):
        return _Row(release, "unchanged")
    live = live_objects(session.cluster, history.manifest(history.installed.deployed), session.namespace)
    findings = [finding_of(change) for change in compare(lasting_parts(live), {})]
    standing = [one for one in findings if str(Waived(one.code, one.subject)) not in options.waive]
    lines = [f"{'REFUSED' if standing else 'ALLOWED'}: helmfile would uninstall it."]
    lines += (f"{one.code}: {one.message}\n{one.remedy}" for one in standing)
    return _Row(release, "refused" if standing else "allowed", detail="\n".join(lines))


def _as_helm_upgrade(release: Release, options: ChartCheckOptions, scratch: str) -> ChartCheckOptions:
    """The options that say what helmfile would tell Helm."""
    files = []
    for number, layer in enumerate(release.raw.get("values", [])):
        files.append(f"{scratch}/values-{number}.yaml")
        with open(files[-1], "w", encoding="utf-8") as file:
            yaml.safe_dump(layer or {}, file)
    settings = release.file.defaults | release.raw
    flags = [*_setters(release), "--reuse-values" if settings.get("reuseValues") else "--reset-values"]
    if renderer := settings.get("postRenderer"):
        flags.append(f"--post-renderer={release.file.beside(renderer) if '/' in renderer else renderer}")
        flags += (f"--post-renderer-args={one}" for one in settings.get("postRendererArgs", []))
    if release.local_chart:
        return replace(options, bundle=release.local_chart, values=files, helm_flags=flags)

    chart, repo, version, to_pull = Remote.of(release)
    flags += to_pull
    options = replace(options, bundle=chart, repo=repo, chart_version=version, values=files, helm_flags=flags)
    if not options.names_a_chart:
        raise Unreadable(f"The chart {chart!r} is no folder and in no repository.", "Check its name.")
    return options


def _setters(release: Release) -> Iterator[str]:
    for key, flag in (("set", "--set"), ("setString", "--set-string")):
        for setting in release.raw.get(key, []):
            if "ref+" in str(setting):
                raise Unreadable(f"Only helmfile can read the secret behind {setting['name']}.", "Move it to `values`.")
            if setting.get("file"):
                yield f"--set-file={setting['name']}={release.file.beside(setting['file'])}"
            elif setting.get("values"):
                yield f"{flag}={setting['name']}={{{','.join(map(_escaped, setting['values']))}}}"
            else:
                yield f"{flag}={setting['name']}={_escaped(setting.get('value'))}"


def _escaped(value: Any) -> str:
    return re.sub("([{},])", r"\\\1", value_as_text(value))
