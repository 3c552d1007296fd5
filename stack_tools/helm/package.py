"""A chart on disk, and the versions by which a chart is known."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from receipt.document import parse_document
from receipt.errors import BadInput
from receipt.version import Version
from stack_tools.helm.charts import GATE_TEMPLATE, chart_files, version_in, version_or_none
from stack_tools.helm.rendering import load_values

_GATE = re.compile(GATE_TEMPLATE.encode())


class Edition(NamedTuple):
    """One version of a chart, as its Chart.yaml, an index or Helm's history has it."""

    version: Version
    # The version as `--version` takes it.
    tag: str
    # The appVersion as it is written. It may be empty, or no version.
    app: str

    @classmethod
    def of(cls, tag: str, app: object) -> "Edition":
        return cls(Version.parse(tag), tag, str(app or ""))

    @property
    def app_version(self) -> Version | None:
        return version_or_none(self.app) or Version.from_tag(self.app)

    def __str__(self) -> str:
        return f"{self.tag} (app {self.app})" if self.app and self.app != self.tag else self.tag


@dataclass(frozen=True)
class Package:
    """A chart's folder, or its .tgz file."""

    path: str

    @cached_property
    def _files(self) -> dict[str, bytes]:
        wanted = ("Chart.yaml", "values.yaml", "bundle.yaml")
        return chart_files(self.path, lambda name: name in wanted or name.startswith("templates/"))

    @property
    def is_a_chart(self) -> bool:
        return "Chart.yaml" in self._files

    @cached_property
    def metadata(self) -> dict[str, Any]:
        if not self.is_a_chart:
            raise BadInput(f"{self.path}: holds no Chart.yaml. Name a chart's folder or its package.")
        document = parse_document(self._files["Chart.yaml"], f"{self.path}/Chart.yaml")
        version_in(document)
        return dict(document.value)

    @property
    def name(self) -> str:
        return str(self.metadata.get("name"))

    @property
    def edition(self) -> Edition:
        return Edition.of(str(self.metadata["version"]), self.metadata.get("appVersion"))

    @cached_property
    def defaults(self) -> Any:
        return load_values(self._files.get("values.yaml", b"").decode(errors="replace"))

    @property
    def has_bundle(self) -> bool:
        return "bundle.yaml" in self._files

    @property
    def includes_a_gate(self) -> bool:
        """True if a template names the gate, the precheck or the writer. Values may still turn it off."""
        return any(map(_GATE.search, self._files.values()))
