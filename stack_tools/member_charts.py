"""The charts of a helmfile's members: where each comes from, and which migrations it runs.

The migrations are found in a chart's text. It is not rendered, since only a customer has all the values.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from receipt.bundle import Bundle, Migration
from receipt.errors import GateError, Unreadable
from stack_tools.helm.charts import chart_files
from stack_tools.helm.flags import HelmFlags
from stack_tools.helmfile import Release, value_as_text
from stack_tools.repository.named import NamedChart

_LOGIN = {"username": "--username", "password": "--password", "caFile": "--ca-file", "certFile": "--cert-file"}
_LOGIN |= {"keyFile": "--key-file"}
_SWITCHES = {"plainHttp": "--plain-http", "skipTLSVerify": "--insecure-skip-tls-verify"}
_SWITCHES |= {"passCredentials": "--pass-credentials", "devel": "--devel"}
_PULLS_AT_ONCE = 4

_INCLUDE = re.compile(r'include\s+"upgrade-gate\.v1\.(migration|wait)"(.*?)}}', re.DOTALL)
# Between the words of a command, in a shell's line or in a list of YAML.
_GAP = r"""(?:[\s,"']|- )+"""
_COMMAND = re.compile(rf"stack-receipt{_GAP}migration{_GAP}(?:run|complete|launch){_GAP}([A-Za-z0-9][-.\w]*)")
# Each may report a migration whose id stands elsewhere in the chart.
_OTHER_REPORTS = re.compile(r'stack-receipt|upgrade-receipt|"ids?"\s+(?!\(list\s+")[.$(]')


class Remote(NamedTuple):
    """A chart in a repository, as helmfile would name it to Helm."""

    chart: str
    repo: str | None
    version: str | None
    flags: tuple[str, ...]

    @classmethod
    def of(cls, release: Release) -> "Remote":
        chart, repo = str(release.raw.get("chart", "")), None
        alias, _, name = chart.partition("/")
        entry = dict({one.get("name"): one for one in release.file.state.get("repositories", [])}.get(alias, {}))
        if entry.get("oci"):
            chart = f"oci://{entry['url'].removeprefix('oci://')}/{name}"
        elif entry:
            chart, repo = name, entry["url"]
        for key in ("username", "password") if entry else ():
            entry[key] = entry.get(key) or os.environ.get(f"{alias}_{key}".upper().replace("-", "_"))
        entry |= {key: release.file.beside(value) for key, value in entry.items() if key.endswith("File") and value}
        settings = release.file.defaults | release.raw | entry
        flags = [f"{flag}={entry[key]}" for key, flag in _LOGIN.items() if entry.get(key)]
        flags += (flag for key, flag in _SWITCHES.items() if settings.get(key))
        return cls(chart, repo, value_as_text(release.raw.get("version")) or None, tuple(flags))


class Task(NamedTuple):
    """A place where a chart runs migrations, or waits for them."""

    # Its path within the chart.
    template: str
    # The migrations that it runs.
    ids: list[str]
    # The keys of its include, each None unless it is written out. None for a command of the chart's own.
    keys: dict[str, str | None] | None


class MemberChart(NamedTuple):
    # A folder or a package.
    path: str
    # Its files and those of its subcharts, without the library's.
    texts: dict[str, str]

    @classmethod
    def read(cls, path: str) -> "MemberChart":
        files = chart_files(path, lambda name: not re.search(r"(^|/)charts/upgrade-gate[-/]", name))
        texts = {name: content.decode(errors="replace") for name, content in files.items() if b"\0" not in content}
        for package in sorted(Path(path).glob("charts/*.tgz")):
            if not package.name.startswith("upgrade-gate-"):
                texts |= {f"charts/{package.name}/{name}": text for name, text in cls.read(str(package)).texts.items()}
        return cls(path, texts)

    @property
    def tasks(self) -> list[Task]:
        templates = sorted(name for name in self.texts if re.search("(^|/)templates/", name))
        return [task for name in templates for task in _tasks_in(name, self.texts[name])]

    @property
    def own_includes(self) -> list[dict[str, str | None]]:
        """The keys of each include of the library that is no subchart's."""
        return [task.keys for task in self.tasks if task.keys is not None and task.template.startswith("templates/")]

    def may_run(self, migration: str) -> bool:
        if any(migration in task.ids for task in self.tasks):
            return True
        mention = re.compile(rf"(?<![-\w]){re.escape(migration)}(?![-\w])")
        return all(any(map(pattern.search, self.texts.values())) for pattern in (_OTHER_REPORTS, mention))


def _tasks_in(template: str, text: str) -> Iterator[Task]:
    for kind, arguments in _INCLUDE.findall(text):
        pairs = re.findall(r'"(id|instance|receiptNamespace)"\s+(?:"([^"]*)")?', arguments)
        keys = {key: value or None for key, value in pairs}
        listed = re.search(r'"ids"\s+(\(list[^)]*\)|"[^"]*")', arguments)
        ids = [keys.get("id") or "", *re.findall(r'(?<=[",])\s*([-.\w]+)(?=\s*[",])', listed[1] if listed else "")]
        yield Task(template, [name for name in ids if name and kind == "migration"], keys)
    if ids := _COMMAND.findall(text):
        yield Task(template, ids, None)


def never_run(bundle: Bundle, charts: Collection[MemberChart]) -> list[Migration]:
    """The migrations that are due in this release of a stack, and that none of its charts may run."""
    due = (one for one in bundle.migrations if one.runs_in(bundle.version) and not one.external)
    return [migration for migration in due if not any(chart.may_run(migration.id) for chart in charts)]


def charts_of(releases: Iterable[Release], scratch: str) -> dict[Release, MemberChart | Unreadable]:
    """Each release's chart. One from a repository is pulled into `scratch`, once however many releases have it."""
    sources = {release: release.local_chart or Remote.of(release) for release in releases}
    distinct = list(dict.fromkeys(sources.values()))
    with ThreadPoolExecutor(_PULLS_AT_ONCE) as pool:
        charts = dict(zip(distinct, pool.map(partial(_chart_at, scratch=scratch), distinct), strict=True))
    return {release: charts[source] for release, source in sources.items()}


def _chart_at(source: str | Remote, scratch: str) -> MemberChart | Unreadable:
    if isinstance(source, str):
        return MemberChart.read(source)
    try:
        package = NamedChart(source.chart, scratch, source.repo, HelmFlags(source.flags)).pull(source.version)
    except GateError as error:
        return Unreadable(" ".join(str(error).split()))
    return MemberChart.read(package.path)
