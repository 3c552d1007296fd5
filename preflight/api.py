"""The public API for judging a move from Python. docs/reference/commands.md has an example."""

from dataclasses import replace
from datetime import UTC, datetime

from preflight._read.receipt_alone import without_cluster
from preflight._report.json_report import as_json
from preflight._report.report import as_text
from preflight._verdict.decide import Decision, decide
from preflight._verdict.facts import Facts, Question
from preflight._verdict.move import Finding
from preflight._verdict.supposed import predict, suppose
from receipt._policy.route import Hop
from receipt._state.release import check_owner
from receipt.bundle import Bundle
from receipt.model import Receipt
from receipt.version import Version

__all__ = ["Decision", "Finding", "Hop", "as_json", "as_text", "judge"]


def judge(bundle: Bundle, installed: Receipt | Version, now: datetime | None = None) -> Decision:
    """The verdict on a move to the bundle's version, as `check --receipt` or `check --from` gives it.

    It reads no cluster and changes nothing.
    """
    question = Question(bundle, bundle.version, now or datetime.now(UTC))
    if isinstance(installed, Version):
        return predict(question, replace(suppose(installed, bundle), not_run=bundle.needs_cluster))
    problem = check_owner(installed, bundle)
    return decide(question, Facts(problem) if problem else without_cluster(question, "The receipt", installed))
