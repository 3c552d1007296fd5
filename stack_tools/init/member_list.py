"""Works out the edits that bring a bundle's `releases` in line with a helmfile."""

import json
import re
from typing import Any

from receipt.document import FieldPath
from receipt.errors import BadInput
from receipt.variables import VAR
from stack_tools.helmfile import Helmfile, value_as_text
from stack_tools.init.helmfile_survey import SurveyedMember, is_mentioned
from stack_tools.init.yaml_edits import GONE

_FIELDS = ("namespace", "chart", "version")
# Marks the vars that init makes and removes. All others are the vendor's.
_MARK = "--"
_OURS = re.compile(rf".+{_MARK}(enabled|{'|'.join(_FIELDS)})")
_BY_INSTANCE = re.compile(r"app\.kubernetes\.io/instance in \([^)]*\)")


def var_name(member_key: str, field: str) -> str:
    return re.sub(r"^(?=\d)|[^-\w]", "_", member_key) + _MARK + field


class MemberList:
    def __init__(self, bundle: dict[str, Any], given: dict[Helmfile, dict[str, str]], *, wired: bool) -> None:
        """`given` is what each environment gives the writer: its vars, `namespace`, and the stack's version as ''.

        `wired` says that the writer gets our vars, so that one can be made for what merely might differ.
        """
        self._bundle, self._given, self._wired = bundle, given, wired
        self._vars: dict[str, Any] = dict(bundle.get("vars", {}))
        self._kept: dict[int, dict[str, Any]] = {}
        self._added: list[dict[str, Any]] = []
        self.notes: list[str] = []
        # Each entry, by its member's key.
        self.entries: dict[str, dict[str, Any]] = {}

    def update(self, members: list[SurveyedMember], *, prune: bool = False) -> None:
        """Takes in the members that the helmfile shows now. Only with `prune` does it drop the others."""
        left = dict(enumerate(self._bundle.get("releases", [])))
        for member in members:
            index = next((index for index, entry in left.items() if self._describes(entry, member)), None)
            if index is None:
                entry = self._entry({"name": member.name}, member, is_new=True)
                self._added.append(entry)
            else:
                entry = self._kept[index] = self._entry(left.pop(index), member, is_new=False)
            self.entries[member.key] = entry
        for index, entry in left.items():
            if self._is_behind_a_condition(entry) or not prune:
                self._keep_unseen(index, entry)

    def _keep_unseen(self, index: int, entry: dict[str, Any]) -> None:
        """Keeps a member that may belong to another kind of customer, with a var that says whether it is there."""
        name = entry["name"]
        if "when" not in entry:
            self._vars[switch := var_name(name, "enabled")] = False
            entry = entry | {"when": switch}
        self._kept[index] = self.entries[name] = entry
        self.notes.append(f"No environment has {name}, so its entry is kept. If it is gone for good, add --prune.")

    def footprint_edits(self) -> dict[FieldPath, Any]:
        """Lets the footprint find every member, an optional one while it is on. One written by hand is left alone."""
        before = self._bundle.get("footprint")
        if before and not all(_BY_INSTANCE.fullmatch(entry["selector"]) for entry in before):
            return {}
        found = {
            name for entry in before or [] for name in re.findall(r"[^(,) ]+", entry["selector"].partition("(")[2])
        }
        groups: dict[tuple[str | None, str | None], list[str]] = {}
        for entry in self.entries.values():
            if entry["name"] not in found:
                groups.setdefault((entry.get("namespace"), entry.get("when")), []).append(entry["name"])
        added = [
            _without_none(namespace=namespace, selector=f"app.kubernetes.io/instance in ({','.join(names)})", when=when)
            for (namespace, when), names in groups.items()
        ]
        if not before:
            return {("footprint",): added}
        return {("footprint", index): entry for index, entry in enumerate(added, len(before))}

    def edits(self) -> dict[FieldPath, Any]:
        rest = {key: value for key, value in self._bundle.items() if key not in ("vars", "releases")}
        used = json.dumps([rest, list(self._vars.values()), list(self.entries.values())])
        variables = {name: value for name, value in self._vars.items() if name in used or not _OURS.fullmatch(name)}
        edits = _changes(("vars",), self._bundle.get("vars", {}), variables)

        before = self._bundle.get("releases", [])
        if not before:
            return edits | {("releases",): self._added}
        for index, entry in enumerate(before):
            path = ("releases", index)
            edits |= _changes(path, entry, self._kept[index]) if index in self._kept else {path: GONE}
        return edits | {("releases", index): entry for index, entry in enumerate(self._added, len(before))}

    def _describes(self, entry: dict[str, Any], member: SurveyedMember) -> bool:
        environment, release = next(iter(member.releases.items()))
        if self._filled(entry["name"], environment) != member.name:
            return False
        if member.key == member.name or var_name(member.key, "namespace") in entry.get("namespace", ""):
            return True
        return self._filled(entry.get("namespace", "${namespace}"), environment) == release.namespace

    def _is_behind_a_condition(self, entry: dict[str, Any]) -> bool:
        if "when" not in entry or not is_mentioned(entry["name"], list(self._given)):
            return False
        rendered = any(release.name == entry["name"] for one in self._given for release in one.releases)
        return not rendered

    def _filled(self, text: str, environment: Helmfile) -> str:
        known = self._vars | self._given[environment]
        # A var's default may itself hold a built-in var.
        for _ in range(2):
            text = VAR.sub(lambda match: value_as_text(known.get(match[1], match[0])), text)
        return text

    def _entry(self, old: dict[str, Any], member: SurveyedMember, *, is_new: bool) -> dict[str, Any]:
        entry = dict(old)
        pinned = all(member.facts("version").values())
        unverified = old.get("verify") is False
        entry["namespace"] = self._field("namespace", old, member, is_new)
        entry["chart"] = self._field("chart", old, member, is_new)
        if not pinned:
            entry |= {"version": None, "label": None, "verify": False}
        # With `label`, the version is whatever that label holds.
        elif "label" not in old and ("version" in old or not unverified):
            entry["version"] = self._field("version", old, member, is_new)
        if is_new and pinned:
            entry["verify"] = "helm"
        if not (pinned or unverified):
            self.notes.append(
                f"{member.key} has no exact version, so it gets `verify: false`. Pin it, and remove that."
            )
        entry["when"] = self._when(old.get("when"), member)
        return _without_none(**entry)

    def _field(self, field: str, old: dict[str, Any], member: SurveyedMember, is_new: bool) -> str | None:
        facts = member.facts(field)
        first = next(iter(facts.values()))
        differs = len(set(facts.values())) > 1
        if not first and not differs:
            return None

        written: str | None = old.get(field)
        meant = written or {"namespace": "${namespace}", "chart": member.name, "version": "${}"}[field]
        agrees = all(
            self._filled(meant, one).removeprefix("v") == fact.removeprefix("v") for one, fact in facts.items()
        )
        vendors_vars = [name for name in VAR.findall(written or "") if not _OURS.fullmatch(name)]
        left_out = written is None and (field == "chart" or not is_new)
        if agrees and (vendors_vars or left_out):
            return written
        if vendors_vars and written == f"${{{vendors_vars[0]}}}" and not differs:
            name = vendors_vars[0]
            if not any(name in given for given in self._given.values()):
                self._vars[name] = first
                return written

        # `helmfile list`, which feeds our vars, does not look into a chart.
        listed = field == "namespace" or all(_is_listed(field, r.raw, r.local_chart) for r in member.releases.values())
        if differs and not listed:
            raise BadInput(
                f"The {field} of {member.key} differs between environments, and only its chart tells it. "
                f"In the bundle, write its {field} as a var of your own, and give that to the gate and the writer."
            )
        if differs or (listed and self._wired and field != "chart" and member.is_templated(field)):
            self._vars[name := var_name(member.key, field)] = first
            return f"${{{name}}}"
        return None if field == "version" and self._is_in_step(first, written, is_new) else first

    def _is_in_step(self, version: str, written: str | None, is_new: bool) -> bool:
        """True if a member has the stack's version, and had it in the release before too, if it was there.

        Its entry then gets no version, so that the gate can hold an adoption against it.
        """
        has_it_now = all(given[""] == version for given in self._given.values())
        had_it_before = written != version and written == value_as_text(self._bundle.get("version"))
        return has_it_now and (is_new or had_it_before)

    def _when(self, written: str | None, member: SurveyedMember) -> str | None:
        states = {environment: member.is_on(environment) for environment in self._given}
        if written and not _OURS.fullmatch(written):
            said = {one: self._filled(f"${{{written}}}", one).lower() == "true" for one in states}
            if said == states:
                return written
        if written and written in self._vars and _OURS.fullmatch(written) and self._wired:
            # Another run may have seen customers whom this one does not see.
            return written
        if all(states.values()) and not (self._wired and member.is_switched):
            return None
        self._vars[name := var_name(member.key, "enabled")] = next(iter(states.values()))
        return name


def _is_listed(field: str, raw: dict[str, Any], local_chart: str | None) -> bool:
    return not local_chart and field in raw and not re.search(r"[:@]", str(raw[field]).rpartition("/")[2])


def _changes(path: FieldPath, before: dict[str, Any], after: dict[str, Any]) -> dict[FieldPath, Any]:
    if not before:
        return {path: after} if after else {}
    if not after:
        return {path: GONE}
    changed = {(*path, key): value for key, value in after.items() if key not in before or before[key] != value}
    return changed | {(*path, key): GONE for key in before if key not in after}


def _without_none(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
