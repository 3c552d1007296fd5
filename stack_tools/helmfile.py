"""Reads a helmfile from what `helmfile build` prints, with no cluster and no registry.

That gives its releases, and the values of its gate, its writer and its waits.
"""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from receipt.bundle import Bundle, parse_bundle
from receipt.document import Document, parse_document, read_document
from receipt.errors import BadInput, Unreadable
from receipt.version import Version
from stack_tools.helm.charts import read_source
from stack_tools.manifests import all_merged, dig, with_value
from stack_tools.problems import Problem

ROOT_FILES = ("helmfile.yaml", "helmfile.yaml.gotmpl")
ROOT_FOLDER = "helmfile.d"
# A release is the gate, the writer or a wait by its chart's name, or by this label.
LABEL = "upgrade-gate"
_CHARTS = {"stack-gate": "gate", "stack-receipt": "writer", "stack-wait": "wait"}
# What `helmfile list` says of a release.
_LISTED = ("name", "namespace", "chart", "version")
# Helm takes anything else, even 1.2, for a range.
_EXACT = re.compile(r"v?\d+\.\d+\.\d+([-+][-+.\w]+)?")


@dataclass(eq=False)
class File:
    path: str
    # Its place in the order in which helmfile went through the files.
    rank: int
    includes: list[str]
    # For each folder whose files run side by side, the file of that folder that leads here.
    branches: dict[str, str]
    state: dict[str, Any]
    environment: str

    @property
    def defaults(self) -> dict[str, Any]:
        return self.state.get("helmDefaults") or {}

    def beside(self, path: str) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(self.path), path))


@dataclass(eq=False)
class Release:
    name: str
    # Empty where the kubeconfig decides.
    namespace: str
    file: File
    raw: dict[str, Any]
    # False while its condition is.
    enabled: bool
    needs: set[str] = field(default_factory=set)

    @property
    def id(self) -> str:
        """The release's name as `needs` writes it."""
        context = self.raw.get("kubeContext") or self.file.defaults.get("kubeContext")
        return "/".join(filter(None, [context, self.namespace, self.name]))

    @property
    def context(self) -> str:
        """Its kubeContext. Empty where the kubeconfig decides."""
        environment = self.file.state.get("environments", {}).get(self.file.environment) or {}
        layers = (self.raw, environment, self.file.defaults)
        return next((layer["kubeContext"] for layer in layers if layer.get("kubeContext")), "")

    @property
    def installed(self) -> bool:
        return self.enabled and self.raw.get("installed", True)

    @property
    def role(self) -> str | None:
        """Whether it is the gate, the writer or a wait. None for a member of the stack."""
        label = self.raw.get("labels", {}).get(LABEL)
        return label if label in _CHARTS.values() else _CHARTS.get(self._chart_as_written)

    @property
    def atomic(self) -> bool:
        return any(self.raw.get(key, self.file.defaults.get(key)) for key in ("atomic", "rollbackOnFailure"))

    @property
    def _chart_as_written(self) -> str:
        last = self.raw.get("chart", "").partition("?")[0].rstrip("/").rpartition("/")[2]
        return re.sub(r"(-[0-9].*\.tgz|[:@].*)$", "", last)

    @property
    def local_chart(self) -> str | None:
        path = self.file.beside(self.raw.get("chart", ""))
        return path if os.path.isfile(path) or os.path.isfile(os.path.join(path, "Chart.yaml")) else None

    @cached_property
    def chart(self) -> tuple[str, Version | None]:
        """The chart's name, and its version if the helmfile gives an exact one."""
        if self.local_chart:
            source = read_source(self.local_chart)
            return source.name or self._chart_as_written, source.version
        tag = re.search(r"^oci://.*/[^/:@]+:([^/@]+)(@.*)?$", self.raw.get("chart", ""))
        version = str(self.raw.get("version") or (tag[1] if tag else "")).partition("@")[0]
        return self._chart_as_written, Version.parse(version) if _EXACT.fullmatch(version) else None

    def precedes(self, other: "Release") -> bool:
        if self.file is other.file:
            return self.id in other.needs
        side_by_side = any(other.file.branches.get(key, path) != path for key, path in self.file.branches.items())
        return self.file.rank < other.file.rank and not side_by_side


class Helmfile:
    """One environment of a helmfile. Each view costs a run of helmfile, and is read only when it is used."""

    def __init__(self, path: str, environment: str | None = None) -> None:
        self.path, self.environment = path, environment

    @cached_property
    def files(self) -> list[File]:
        return self._build()

    @cached_property
    def releases(self) -> list[Release]:
        """All releases, also those that are turned off."""
        return self._releases(self.files)

    def installed(self, role: str | None) -> list[Release]:
        return [release for release in self.releases if release.role == role and release.installed]

    @cached_property
    def unselectable(self) -> set[str]:
        """The ids of the releases that run under every selector. A selector that matches nothing leaves just these."""
        return {release.id for release in self._releases(self._build("--selector=upgrade-gate-lint=matches-nothing"))}

    def values(self, release: Release) -> list[dict[str, Any]]:
        """The layers of values of a release that has a role, the weakest first."""
        layers: list[Any] = release.raw.get("values", [])
        return layers if all(isinstance(layer, dict) for layer in layers) else self._embedded[release.id]

    @cached_property
    def _embedded(self) -> dict[str, list[dict[str, Any]]]:
        # Not for the members, whose values files may be secrets that this machine lacks.
        selectors = [f"--selector=name={release.name}" for release in self.releases if release.role]
        return {r.id: r.raw.get("values", []) for r in self._releases(self._build(*selectors, "--embed-values"))}

    def enabled_with_values(self) -> list[Release]:
        """The releases that helmfile says are enabled, with the content of their files of values and of secrets."""
        return [release for release in self._releases(self._build("--embed-values")) if release.enabled]

    def takes_settings(self, release: Release) -> bool:
        """Whether `upgradeGate` in the environment's values reaches a release."""
        probe = "--state-values-set=upgradeGate.nameOverride=probe"
        files = self._build(f"--selector=name={release.name}", "--embed-values", probe)
        layers = (layer for one in self._releases(files) if one.id == release.id for layer in one.raw.get("values", []))
        return any(dig(layer, "upgradeGate", "nameOverride") == "probe" for layer in layers)

    def _releases(self, files: list[File]) -> list[Release]:
        found = []
        for file in files:
            own = [self._release(file, raw) for raw in file.state.get("releases", [])]
            for middle in own:
                for release in own:
                    if middle.enabled and middle.id in release.needs:
                        release.needs |= middle.needs
            found += own
        return found

    def _release(self, file: File, raw: dict[str, Any]) -> Release:
        namespace = file.state.get("namespace") or raw.get("namespace", "")
        return Release(raw["name"], namespace, file, raw, self._is_enabled(raw), set(raw.get("needs", [])))

    def _is_enabled(self, raw: dict[str, Any]) -> bool:
        """Asks helmfile, since what a condition may be differs between its versions."""
        if not _has_condition(raw):
            return True
        rows = self._listed
        for key in _LISTED:
            rows = [row for row in rows if row[key] == value_as_text(raw.get(key))] or rows
        # The list does not name files, so a release that is alike and always on has one of these rows.
        others = (one for file in self.files for one in file.state.get("releases", []) if not _has_condition(one))
        always_on = sum(all(one.get(key) == raw.get(key) for key in _LISTED) for one in others)
        return sum(bool(row["enabled"]) for row in rows) > always_on

    @cached_property
    def _listed(self) -> list[dict[str, Any]]:
        done = _run(self._command("list", "--skip-charts", "--output=json"))
        self._raise_on_failure("list", done)
        return json.loads(done.stdout.strip().rpartition("\n")[2] or "null") or []

    def manifest(self, release: Release) -> str:
        """A release as helmfile renders it, with its patches. Raises Unreadable with words that may quote values."""
        selector = f"--selector=name={release.name}" + (f",namespace={release.namespace}" if release.namespace else "")
        done = _run(self._command("template", selector, "--skip-needs", "--skip-tests"))
        if done.returncode:
            raise Unreadable(f"`helmfile template` failed:\n{done.stderr.strip()[-2000:]}")
        return done.stdout

    def _command(self, verb: str, *flags: str) -> list[str]:
        environment = ["--environment", self.environment] if self.environment else []
        return ["helmfile", verb, "--file", self.path, "--allow-no-matching-release", *flags, *environment]

    def _raise_on_failure(self, verb: str, done: subprocess.CompletedProcess[str]) -> None:
        if done.returncode:
            where = f" in the environment {self.environment}" if self.environment else ""
            raise BadInput(f"`helmfile {verb}` failed{where}. Fix that first:\n{done.stderr.strip()[-2000:]}")

    def _build(self, *flags: str) -> list[File]:
        command = self._command("build", *flags)
        with tempfile.TemporaryDirectory() as empty_chart:
            Path(empty_chart, "Chart.yaml").write_text("{apiVersion: v2, name: empty, version: 0.0.0}")
            # With --chart, helmfile pulls nothing, and still prints each release's own chart.
            done = _run([*command, "--chart", empty_chart])
        if done.returncode:
            # A release that patches its chart needs the real one.
            done = _run(command)
        self._raise_on_failure("build", done)
        return _files(done.stdout, self.environment or "default")


def _has_condition(raw: dict[str, Any]) -> bool:
    return "condition" in raw or "conditionTemplate" in raw


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    except OSError as error:
        raise BadInput(f"helmfile could not be run: {error.strerror}. Put helmfile and helm on the PATH.") from None


def _files(output: str, environment: str) -> list[File]:
    parts = re.split(r"^---\n#  Source: (.*)\n", output, flags=re.MULTILINE)
    files: list[File] = []
    for source, text in zip(parts[1::2], parts[2::2], strict=True):
        state = yaml.load(text, yaml.CSafeLoader)
        # helmfile prints an absolute path for exactly those files that it runs side by side.
        parallel = os.path.isabs(state["filepath"])
        path = state["filepath"] if parallel else source
        file = File(path, len(files), [], {os.path.dirname(path): path} if parallel else {}, state, environment)
        file.includes = [file.beside(entry["path"]) for entry in state.get("helmfiles", [])]
        files.append(file)
    # A file is printed after those that it includes.
    for parent in reversed(files):
        for child in files[: parent.rank]:
            if {child.path, os.path.dirname(child.path)} & set(parent.includes):
                child.branches = parent.branches | child.branches
    return files


@dataclass(frozen=True)
class ReleaseValues:
    """What a helmfile gives to its gate, its writer or a wait."""

    release: Release
    values: dict[str, Any]
    # The file that the bundle comes from, if it is one.
    bundle_path: str | None

    @property
    def bundle_file(self) -> str:
        """The file in which to correct the bundle."""
        return self.bundle_path or os.path.relpath(self.release.file.path)

    @property
    def checks(self) -> bool:
        return self.text("check") != "false"

    @property
    def variables(self) -> dict[str, str]:
        given = self.values.get("vars")
        return {k: value_as_text(v) for k, v in given.items() if v is not None} if isinstance(given, dict) else {}

    @property
    def receipt_namespace(self) -> str:
        return self.text("receiptNamespace") or self.release.namespace

    def text(self, key: str) -> str:
        return value_as_text(self.values.get(key))

    def document(self) -> Document | None:
        if self.bundle_path:
            return read_document(self.bundle_path)
        text = self.text("bundle")
        return parse_document(text.encode(), f"the bundle of {self.release.id}") if text else None

    def bundle(self) -> Bundle | None:
        """The bundle as the hook will read it. None if the helmfile names none, as when a chart holds its own."""
        if (document := self.document()) is None:
            return None
        if isinstance(self.values.get("version"), float):
            raise BadInput(f"The value `version` is the number {self.values['version']}. Put it in quotes.")
        try:
            version = Version.parse(self.text("version")) if self.text("version") else None
        except ValueError as error:
            raise BadInput(f"The value `version`: {error}") from None
        return parse_bundle(
            document,
            stack_version=version,
            variables=self.variables,
            release=self.release.name,
            namespace=self.receipt_namespace or "default",
        )


def values_of(helmfile: Helmfile, release: Release) -> ReleaseValues:
    values = all_merged(helmfile.values(release))
    path = None
    for setting in (*release.raw.get("set", []), *release.raw.get("setString", [])):
        if setting["name"] == "bundle" and "file" in setting:
            path = os.path.relpath(release.file.beside(setting["file"]))
        else:
            values = with_value(values, setting["name"].split("."), setting.get("value"))
    return ReleaseValues(release, values, path)


def value_as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def files_in(folder: Path) -> list[Path]:
    """The files that helmfile runs if it is given a folder."""
    return [*folder.glob("*.y*ml"), *folder.glob("*.y*ml.gotmpl")]


def ambiguous_roots(path: str) -> Iterator[Problem]:
    """Finds a root file that has another beside it."""
    folder, name = os.path.split(os.path.normpath(path))
    found = [root for root in (*ROOT_FILES, ROOT_FOLDER) if os.path.exists(os.path.join(folder, root))]
    if name in found and len(found) > 1:
        message = f"With {' beside '.join(found)}, a bare `helmfile` fails, and -f can miss the gate."
        remedy = "Keep one root file. Rename the others, and list them under its `helmfiles:`."
        yield Problem("helmfile-ambiguous", message, remedy, path)
