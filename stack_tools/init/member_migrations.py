"""Declares in a stack's bundle the migrations that its members' charts run."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from receipt.bundle import parse_bundle
from receipt.document import parse_document
from receipt.errors import Unreadable
from stack_tools.init.dependency import add_dependency
from stack_tools.init.helmfile_survey import SurveyedMember
from stack_tools.init.plan import Plan
from stack_tools.init.yaml_edits import edited
from stack_tools.member_charts import MemberChart, charts_of, never_run
from stack_tools.problems import some_of


def add_migrations(plan: Plan, content: bytes, members: list[SurveyedMember], version: str, *, no_pull: bool) -> bytes:
    """Gives the library to each local chart that includes it, and returns the bundle with all charts' migrations."""
    releases = [release for member in members for release in member.releases.values()]
    left_out = sorted({release.name for release in releases if no_pull and not release.local_chart})
    with tempfile.TemporaryDirectory(prefix="upgrade-gate-") as scratch:
        found = charts_of((one for one in releases if one.local_chart or not no_pull), scratch)
    charts: dict[str, MemberChart] = {}
    for release, chart in found.items():
        if isinstance(chart, Unreadable):
            remedy = "Nothing was written. To go on without the migrations in such charts, add --no-pull."
            raise Unreadable(f"The chart of {release.id} may run migrations, and is not at hand. {chart}", remedy)
        charts[chart.path] = chart
    for path in sorted(path for path in charts if os.path.isdir(path) and charts[path].own_includes):
        add_dependency(
            plan, Path(path).relative_to(Path.cwd()) if Path(path).is_relative_to(Path.cwd()) else Path(path)
        )

    # The file may still have the version of the last release.
    document = parse_document(content, "the bundle")
    document = replace(document, value=document.value | {"version": version or "0.0.0"})
    bundle = parse_bundle(document, any_customer=True)
    if left_out:
        plan.notes.append(f"Not checked: the migrations in the charts of {some_of(left_out)}.")
    elif idle := [migration.id for migration in never_run(bundle, charts.values())]:
        plan.notes.append(
            f"No member runs {', '.join(idle)}, so every customer would be held. Add the task to a chart. "
            "If your own code reports it, add `external: true`."
        )
    run = dict.fromkeys(name for chart in charts.values() for task in chart.tasks for name in task.ids)
    if not (new := [name for name in run if name not in bundle.migration_ids]):
        return content
    plan.notes.append(f"The bundle now declares {', '.join(new)}. Add `irreversible` or `blocking` if that holds.")
    entries: list[dict[str, Any]] = [{"id": name, "introducedIn": version} for name in new]
    if not bundle.migrations:
        return edited(content, {("migrations",): entries})
    return edited(content, {("migrations", index): one for index, one in enumerate(entries, len(bundle.migrations))})
