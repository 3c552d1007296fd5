"""The public API for judging a move from Python. docs/commands.md has an example."""

from dataclasses import replace
from datetime import UTC, datetime

from preflight.decide import Decision, decide
from preflight.facts import Facts, suppose
from preflight.foresight import predict
from preflight.move import Finding, Question
from preflight.observe import needs_cluster, without_cluster
from preflight.report import as_json, as_text
from receipt.bundle import Bundle
from receipt.checkpoints import Hop
from receipt.model import Receipt
from receipt.transitions import check_owner
from receipt.version import Version

__all__ = ["Decision", "Finding", "Hop", "as_json", "as_text", "judge"]


def judge(bundle: Bundle, installed: Receipt | Version, now: datetime | None = None) -> Decision:
    """The verdict on a move to the bundle's version, as `check --receipt` or `check --from` gives it.

    It reads no cluster and changes nothing.
    """
    question = Question(bundle, bundle.version, now or datetime.now(UTC))
    if isinstance(installed, Version):
        return predict(question, replace(suppose(installed, bundle), not_run=needs_cluster(bundle)))
    problem = check_owner(installed, bundle)
    return decide(question, Facts(problem) if problem else without_cluster(question, "The receipt", installed))
