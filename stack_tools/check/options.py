"""The `helm upgrade` that `check` is asked about."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from preflight.request import CheckOptions
from stack_tools.helm.charts import is_chart
from stack_tools.helm.flags import KEEP_VALUES, HelmFlags
from stack_tools.helm.runner import values_flags
from stack_tools.repository.named import is_in_a_repository
from stack_tools.series.customer import Customer, RenderOptions


@dataclass(frozen=True, kw_only=True)
class ChartCheckOptions(CheckOptions, RenderOptions):
    """The flags of `check`, and those that find and render a chart. `cli` describes each."""

    chart_version: str | None = None
    repo: str | None = None
    rules: str | None = None
    waive: Sequence[str] = ()
    helm_flags: Sequence[str] = ()
    helmfile: str | None = None
    environment: str | None = None
    # True under `helm preflight`.
    is_plugin: bool = False

    @property
    def flags(self) -> HelmFlags:
        return HelmFlags(self.helm_flags)

    @property
    def names_a_chart(self) -> bool:
        return is_chart(self.bundle) or is_in_a_repository(self.bundle, self.repo)

    @property
    def is_for_the_tools(self) -> bool:
        """False if the gate itself can answer, as it can for a bundle."""
        own = (self.chart_version, self.rules, self.waive, self.helm_flags, self.helmfile, self.environment)
        return self.names_a_chart or any(own) or Customer.of(self).needs_helm or not self.bundle

    @property
    def flags_to_render(self) -> list[str]:
        """The flags for a dry run. With no values, Helm keeps the release's own, and must do so if we add one."""
        files = [values_flags([file])[0] if os.path.exists(file) else f"--values={file}" for file in self.values]
        keep = [] if files or self.flags.chooses_values else [KEEP_VALUES]
        return [*files, *keep, *self.flags.to_render]
