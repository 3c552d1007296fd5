"""What Helm's records say of a release, and what Helm would render for its upgrade. Nothing here writes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from receipt.errors import Unreadable
from receipt.objects import Resource
from receipt.safety.commands import Commands
from stack_tools.helm.package import Edition
from stack_tools.helm.runner import Helm, precheck_refusal

# Helm joins a chart's name and its version with a dash, which each of them may hold too.
_CHART = re.compile(r"(.+?)-(v?\d+\.\d+\.\d+(?:[-+].*)?|v?\d+(?:\.\d+)?)")


class Revision(NamedTuple):
    number: int
    status: str
    chart: str
    edition: Edition
    # It failed before Helm changed any object of the release.
    failed_in_pre_hooks: bool


class Installed(NamedTuple):
    """The revision from which Helm would upgrade, and those that came after it."""

    deployed: Revision
    later: tuple[Revision, ...]


@dataclass(frozen=True)
class History:
    commands: Commands

    @cached_property
    def _helm(self) -> Helm:
        return Helm.at(self.commands)

    @cached_property
    def revisions(self) -> list[Revision]:
        """Oldest first. Empty if there is no such release."""
        try:
            entries = self._helm.json("history", self.commands.release)
        except Unreadable as error:
            if str(error).endswith("release: not found"):
                return []
            remedy = "Check --kubeconfig and --context, and that the API server can be reached."
            if "is forbidden" in str(error):
                remedy = "Helm keeps its records in Secrets. "
                remedy += Resource("v1", "secrets", self.commands.namespace).rule(["get", "list"])
            raise Unreadable(f"Helm's records of {self.commands.release} could not be read. {error}", remedy) from None
        return sorted(map(_revision, entries))

    @property
    def installed(self) -> Installed | None:
        """None if the release is not there. After a refusal the newest revision is not the installed one."""
        removed = max((one.number for one in self.revisions if one.status == "uninstalled"), default=0)
        since = [one for one in self.revisions if one.number > removed]
        if not since:
            return None
        deployed = [one for one in since if one.status == "deployed"]
        superseded = [one for one in since if one.status == "superseded"]
        # A first install that failed may well be running.
        start = (deployed or superseded or since[:1])[-1]
        return Installed(start, tuple(one for one in since if one.number > start.number))

    def manifest(self, revision: Revision) -> str:
        return self._helm.run("get", "manifest", self.commands.release, f"--revision={revision.number}")

    def values(self, revision: Revision) -> dict[str, Any]:
        """The values that the operator gave to a revision."""
        return self._helm.json("get", "values", self.commands.release, f"--revision={revision.number}") or {}

    def dry_run(self, chart: str, flags: Sequence[str], stdin: str = "") -> Any:
        """Renders against the cluster. A precheck that refuses is silenced, because the gate's report says more."""
        try:
            return self._helm.json("upgrade", self.commands.release, chart, *flags, "--dry-run=server", stdin=stdin)
        except Unreadable as error:
            if not (refusal := precheck_refusal(str(error))):
                raise
            silence = f"--set-string={refusal.values_key}.dryRunOfRevision={self.revisions[-1].number + 1}"
            if silence in flags:
                raise
        return self.dry_run(chart, [*flags, silence], stdin)

    def releases_of(self, chart: str) -> tuple[str, ...]:
        """The releases of a chart, each as its flags. It only words a hint, so it may miss some."""
        for scope in (["--all-namespaces"], []):
            try:
                listed = self._helm.json("list", "--max=0", *scope)
            except Unreadable:
                continue
            found = [one for one in listed if (match := _CHART.fullmatch(one["chart"])) and match[1] == chart]
            # A report shows only the first few.
            found.sort(key=lambda one: one["namespace"] != self.commands.namespace)
            return tuple(f"--release {one['name']} -n {one['namespace']}" for one in found)
        return ()


def _revision(entry: dict[str, Any]) -> Revision:
    match = _CHART.fullmatch(entry["chart"])
    try:
        name, tag = match.groups() if match else ("", entry["chart"])
        edition = Edition.of(tag, entry.get("app_version"))
    except ValueError as error:
        raise Unreadable(f"Helm's record of revision {entry['revision']} has no chart version: {error}") from None
    in_pre_hooks = entry["status"] == "failed" and "pre-upgrade hooks failed" in entry.get("description", "")
    return Revision(entry["revision"], entry["status"], name, edition, in_pre_hooks)
