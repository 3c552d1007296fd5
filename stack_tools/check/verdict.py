"""The decision on a chart, with its route in chart versions and the source of its rules."""

from dataclasses import dataclass, field
from typing import Any

from preflight import report
from preflight.decide import Decision
from preflight.json_report import as_json
from stack_tools.catalogue import Rules
from stack_tools.helm.package import Edition
from stack_tools.repository.index import Route


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    rules: Rules | None = None
    # The chart that is installed, and the one that was asked about.
    installed: Edition | None = None
    target: Edition | None = None
    route: Route = field(default_factory=Route)
    # The command that checks the first step of the route, and takes it.
    next_command: str = ""
    # The values that set a tag of the app.
    pinned: tuple[str, ...] = ()
    # Helm's records said what is installed, and no receipt.
    is_from_helm: bool = False

    def as_text(self, colour: bool = False, *, closing: bool = True) -> str:
        text = report.as_text(self.decision, colour, closing=False, route=self._route_lines())
        lines = [self._rules_line()] if self.rules else []
        if closing and self.decision.verdict != "allowed":
            lines.append("No workload was changed. Do not roll back.")
        return "\n".join([text, *lines])

    def _route_lines(self) -> list[str]:
        charts, missing = self.route
        if missing:
            return [f"There is no route: it leads through {missing}, and no chart on the way to this one has that."]
        if not charts:
            return []
        stops = [one for one in (self.installed, *charts, self.target) if one]
        lines = ["Route: chart " + " -> ".join(map(str, stops))]
        if self.pinned:
            lines.append(f"Your values set {', '.join(self.pinned)}. At each step, set that to the step's app version.")
        if self.next_command:
            lines.append(f"Next, run this. Let it roll out, and then check again:\n  {self.next_command}")
            lines.append("It keeps the release's values. If the step needs your -f or --set, add them to both halves.")
        return lines

    def _rules_line(self) -> str:
        assert self.rules
        parts = [self.rules.stack, f"from {self.rules.source}" if self.rules.source else ""]
        parts.append(f"read on {self.rules.read_on}" if self.rules.read_on else "")
        return f"Rules: {', '.join(filter(None, parts))}. {self.rules.summary}".rstrip()

    def as_json(self) -> dict[str, Any]:
        data = as_json(self.decision)
        if self.is_from_helm:
            data["origin"] = "helm"
        if self.target:
            data["chart"] = {
                "installed": _as_json(self.installed) if self.installed else None,
                "target": _as_json(self.target),
                "route": [] if self.route.missing else list(map(_as_json, self.route.charts)),
                "next": self.next_command or None,
            }
        if rules := self.rules:
            read_on = rules.read_on.isoformat() if rules.read_on else None
            data["rules"] = {"name": rules.stack, "source": rules.source, "readOn": read_on}
        return data


def _as_json(edition: Edition) -> dict[str, str | None]:
    return {"version": edition.tag, "appVersion": edition.app or None}
