"""Makes the library a dependency of a vendor's chart: one from a repository, or else a copy in charts/."""

import hashlib
import json
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from receipt.about import VERSION
from receipt.document import FieldPath, parse_document, read_document
from receipt.errors import BadInput
from receipt.version import Version
from stack_tools.helm.charts import read_source, version_or_none
from stack_tools.init.library import LIBRARY, copy_library
from stack_tools.init.plan import Plan
from stack_tools.init.yaml_edits import edited, spelled
from stack_tools.manifests import dig

_Entry = dict[str, Any]

# In the order in which Helm hashes them.
_FIELDS = ("name", "version", "repository", "condition", "tags", "enabled", "import-values", "alias")
# Where Helm puts the library that it fetches.
PACKAGE = f"charts/{LIBRARY}-{VERSION}.tgz"


def check_repository(url: str) -> None:
    if re.match(r"[^/]*//[^/]*@", url):
        raise BadInput("--repository holds a login, which would be published with the chart. Leave that out.")
    if not re.fullmatch(r"(oci|https?)://[^\s/]\S*", url):
        raise BadInput("--repository must start with oci://, https:// or http://, as in oci://example.com/charts.")


def dependencies_file(folder: Path) -> Path:
    """The file that lists the chart's dependencies. A chart of apiVersion v1 has a separate one."""
    requirements = folder / "requirements.yaml"
    is_v1 = dig(read_document(str(folder / "Chart.yaml")).value, "apiVersion") in (None, "v1")
    return requirements if is_v1 or requirements.exists() else folder / "Chart.yaml"


def dependencies_in(path: Path) -> list[dict[str, Any]]:
    document = read_document(str(path)) if path.exists() else None
    listed = (dig(document.value, "dependencies") if document else None) or []
    if document and not (isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)):
        raise document.error(("dependencies",), "must be a list of charts. Give each a name and a version.")
    return listed


def add_dependency(plan: Plan, folder: Path, repository: str | None = None) -> None:
    """Adds the library, or brings it up to date. With no `repository`, it comes from where it came before."""
    path = dependencies_file(folder)
    declared = dependencies_in(path)
    index = _index_of_library(declared)
    listed = declared[index] if index < len(declared) else {}
    copy = folder / "charts" / LIBRARY
    is_a_copy = (copy / "Chart.yaml").is_file() and not listed.get("repository")
    theirs = read_source(str(copy)).version if is_a_copy else version_or_none(listed.get("version"))
    is_older = theirs is not None and theirs < Version.parse(VERSION)

    entry = listed | {"name": LIBRARY} | ({"repository": repository} if repository else {})
    if is_older or not listed:
        entry["version"] = VERSION
    if is_older:
        plan.notes.append(f"The library is now {VERSION}, and was {theirs}. Any hooks need the image of {VERSION}.")
    elif listed.get("repository") and not theirs:
        plan.notes.append(f"{path} has a range for the library, which is kept. Check that it admits {VERSION}.")

    # With no repository, Helm takes the folder in charts/ as it is, and `helm dependency update` keeps it.
    if repository and is_a_copy:
        plan.deletions.append(copy)
    elif not entry.get("repository") and (is_older or not (listed or is_a_copy)):
        copy_library(plan, folder / "charts")
    if entry != listed:
        _declare(plan, path, declared, {key: entry[key] for key in (*_FIELDS, *entry) if key in entry})


def _declare(plan: Plan, path: Path, declared: list[_Entry], entry: _Entry) -> None:
    """Writes the library's entry into the list of dependencies and into its lock, and says how to fetch it."""
    if path.exists() and read_document(str(path)).value:
        plan.write(path, edited(path.read_bytes(), _edits_for(declared, entry)))
    else:
        comments = path.read_bytes().rstrip() + b"\n" if path.exists() else b""
        plan.write(path, comments + _as_only_dependency(entry))

    lock = path.with_suffix(".lock")
    if not (entry.get("repository") or lock.exists()):
        return
    if not _write_lock(plan, lock, declared, entry):
        update = shlex.join(["helm", "dependency", "update", str(path.parent)])
        plan.next_steps.append(f"Next, run `{update}`, because {lock} does not list this library yet.")
    elif url := entry.get("repository"):
        build = shlex.join(["helm", "dependency", "build", str(path.parent)])
        if url.startswith("http"):
            build = f"{shlex.join(['helm', 'repo', 'add', '--force-update', LIBRARY, url])} && {build}"
        plan.next_steps.append(f"Next, fetch the library: `{build}`. Do that before each `helm package` too.")


def _write_lock(plan: Plan, path: Path, declared: list[_Entry], entry: _Entry) -> bool:
    """Puts the library into the lock, since `helm dependency update` would move the other pins. False if it cannot."""
    index = _index_of_library(declared)
    updated = [*declared[:index], entry, *declared[index + 1 :]]
    pinned: _Entry = {key: entry[key] for key in ("name", "version", "repository") if key in entry}
    if not version_or_none(pinned.get("version")):
        return False
    if path.exists():
        locked = dependencies_in(path)
        if dig(read_document(str(path)).value, "digest") != _digest(declared, locked):
            return False
        content = edited(path.read_bytes(), _edits_for(locked, pinned))
    elif updated == [entry]:
        content = _as_only_dependency(pinned) + f'generated: "{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"\n'.encode()
    else:
        return False
    digest = _digest(updated, parse_document(content, str(path)).value["dependencies"])
    plan.write(path, edited(content, {("digest",): digest}))
    return True


def _index_of_library(listed: list[_Entry]) -> int:
    """It is one past the end if the library is not listed."""
    return next((index for index, entry in enumerate(listed) if entry.get("name") == LIBRARY), len(listed))


def _edits_for(listed: list[_Entry], entry: _Entry) -> dict[FieldPath, Any]:
    """The edits that give a list of dependencies this entry for the library."""
    index = _index_of_library(listed)
    if not listed:
        return {("dependencies",): [entry]}
    if index == len(listed):
        return {("dependencies", index): entry}
    return {("dependencies", index, key): value for key, value in entry.items() if listed[index].get(key) != value}


def _as_only_dependency(entry: _Entry) -> bytes:
    fields = ", ".join(f"{key}: {spelled(value)}" for key, value in entry.items())
    return f"dependencies:\n  - {{{fields}}}\n".encode()


def stand_in_for_download(folder: Path) -> None:
    """Gives a trial copy of a chart the library that Helm would fetch, so that init needs no repository."""
    for entry in dependencies_in(dependencies_file(folder)):
        if (entry.get("name"), entry.get("version")) == (LIBRARY, VERSION) and entry.get("repository"):
            plan = Plan(deletions=sorted(folder.glob(f"charts/{LIBRARY}-[0-9]*.tgz")))
            copy_library(plan, folder / "charts")
            plan.apply()


def _digest(declared: list[dict[str, Any]], locked: list[dict[str, Any]]) -> str:
    def as_helm_sees(entry: dict[str, Any]) -> dict[str, Any]:
        # Keys of a nested mapping are sorted.
        entry = json.loads(json.dumps(entry, sort_keys=True))
        return {key: entry.get(key) or "" for key in _FIELDS if entry.get(key) or key == "repository"}

    lists = [[*map(as_helm_sees, entries)] for entries in (declared, locked)]
    text = json.dumps(lists, separators=(",", ":"), ensure_ascii=False)
    as_go_writes = re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", text)
    return f"sha256:{hashlib.sha256(as_go_writes.encode()).hexdigest()}"
