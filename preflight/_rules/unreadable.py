"""The rule on a baseline that could not be read."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, undecided
from receipt.errors import Damaged


def unreadable(move: Move) -> Iterator[Finding]:
    for name, error in move.baseline.unreadable:
        code = "footprint-unreadable" if name == "footprint" else "receipt-unreadable"
        subject = {"marker": "marker", "legacy marker": "legacyMarker"}.get(name)
        finding = undecided(code, f"the {name} is unreadable", error, subject)
        if isinstance(error, Damaged):
            finding = finding._replace(remedy=finding.remedy + move.commands.kubectl("edit"))
        if name == "legacy marker":
            adopt = f"Or adopt the installed version, by adding this to the upgrade:{move.commands.adopt(move.target)}"
            finding = finding._replace(remedy=f"{finding.remedy}\n{adopt}")
        yield finding
