"""Compares the migrations that a stack's bundle declares with those that its members' charts run."""

import os
import tempfile
from collections.abc import Iterator
from functools import cache

from receipt.bundle import Bundle
from receipt.errors import Unreadable
from stack_tools.helm.rendering import NotRendered, render
from stack_tools.helmfile import Helmfile, Release, ReleaseValues
from stack_tools.member_charts import MemberChart, Task, charts_of, never_run
from stack_tools.problems import Gap, Problem, Unchecked

INIT_AGAIN = "Run `stack-preflight init --helmfile` again."
WHAT = "the migrations in the chart"


def lint_member_tasks(helmfile: Helmfile, writer: ReleaseValues, bundle: Bundle) -> Iterator[Problem | Unchecked]:
    with tempfile.TemporaryDirectory(prefix="upgrade-gate-") as scratch:
        charts = charts_of(helmfile.installed(None), scratch)
        why_not_rendered = cache(_why_not_rendered)
        for release, chart in charts.items():
            if isinstance(chart, Unreadable):
                yield Unchecked(release.id, Gap(WHAT, str(chart), is_failure=True))
                continue
            if any(task.keys is not None for task in chart.tasks) and (cause := why_not_rendered(chart.path)):
                yield _unrenderable(release, cause)
            for task in chart.tasks:
                yield from _lint_task(task, release, writer, bundle)
    read = [chart for chart in charts.values() if isinstance(chart, MemberChart)]
    if len(read) == len(charts):
        yield from _never_run(read, writer, bundle)


def _why_not_rendered(chart: str) -> str | None:
    """Only a cause that lies in the library, since the chart may need values that a customer gives."""
    try:
        render(chart, release="member")
    except NotRendered as error:
        return error.cause if "upgrade-gate" in error.cause.rpartition("): ")[2] else None
    return None


def _unrenderable(release: Release, cause: str) -> Problem:
    if "no template" not in cause:
        remedy = "Correct the include."
    elif release.local_chart and os.path.isdir(release.local_chart):
        remedy = f"{INIT_AGAIN} It adds the library."
    else:
        remedy = "Give it the library with `stack-preflight init CHART`, and publish it as a new version."
    message = f"{release.id} cannot be rendered: {cause}"
    return Problem("member-unrenderable", message, remedy, os.path.relpath(release.file.path))


def _lint_task(task: Task, release: Release, writer: ReleaseValues, bundle: Bundle) -> Iterator[Problem]:
    file = os.path.relpath(f"{release.local_chart}/{task.template}" if release.local_chart else release.file.path)
    for name in sorted(set(task.ids) - bundle.migration_ids):
        yield Problem("migration-undeclared", f"{release.id} runs {name}, which the bundle lacks.", INIT_AGAIN, file)
    if task.keys is None:
        return
    wanted = {"instance": writer.text("instance") or bundle.stack, "receiptNamespace": writer.release.namespace}
    defaults = {"instance": release.name, "receiptNamespace": release.namespace}
    for key, value in wanted.items():
        if value and task.keys.get(key, defaults[key]) not in (None, value):
            message = f"{release.id} would use another receipt than the stack's."
            yield Problem("migration-unreported", message, f'Pass the include "{key}" "{value}".', file)


def _never_run(charts: list[MemberChart], writer: ReleaseValues, bundle: Bundle) -> Iterator[Problem]:
    for migration in never_run(bundle, charts):
        yield Problem(
            "migration-unreported",
            f"No member runs {migration.id}, so the gate would hold {migration.required_before} for ever.",
            "Run it with upgrade-gate.v1.migration. If its member is optional, give it that member's `when`. "
            "If your own code reports it, add `external: true`.",
            writer.bundle_file,
        )
