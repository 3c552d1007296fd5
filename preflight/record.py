"""What the hook leaves behind: its attempt or refusal in the receipt, and its reason where people will look."""

from contextlib import suppress
from dataclasses import replace

from preflight.decide import Decision, decide
from preflight.facts import Facts
from preflight.move import Question, undecided
from preflight.report import headline
from receipt import transitions
from receipt.cluster import Cluster, Resource
from receipt.errors import GateError, Unreadable
from receipt.model import Receipt
from receipt.store import Store, once
from receipt.text import format_time
from receipt.transitions import Stamp

# What Kubernetes keeps of each.
_TERMINATION_LOG_BYTES = 4096
_EVENT_BYTES = 1024


def recorded(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    """The receipt with a decision in it."""
    question, origin = decision.move.question, decision.move.origin
    if decision.verdict != "allowed":
        # A rollback's hook carries the number of the old revision, which may well have run.
        revision = None if question.rollback else question.revision
        return transitions.refuse(
            receipt, stamp, question.target, headline(decision), revision, rollback=question.rollback
        )
    if question.adoption and origin.source == "adoption":
        receipt = transitions.adopt(receipt, stamp, question.adoption.version, question.adoption.reason)
    return transitions.begin(
        receipt,
        stamp,
        question.bundle,
        lowest=origin.lowest,
        highest=origin.highest,
        fresh=origin.source == "fresh",
        waivers=decision.waivers,
        revision=question.revision,
    )


def decide_and_record(question: Question, facts: Facts, store: Store, stamp: Stamp) -> Decision:
    """Decides again on the very receipt that is replaced, so that nothing can change in between."""
    decision = decide(question, facts)

    def change(receipt: Receipt) -> Receipt:
        nonlocal decision
        if problem := transitions.check_owner(receipt, question.bundle):
            raise problem
        if not isinstance(facts.receipt, Unreadable):
            again = decide(question, replace(facts, receipt=receipt))
            # The origin chose which other facts were read. From another one, some may be missing.
            if again.move.origin != decision.move.origin:
                raise Unreadable("What the receipt says is installed changed while the gate ran.", "Try again.")
            decision = again
        return recorded(receipt, stamp, decision)

    try:
        store.update(once(stamp.id, change))
    except Unreadable as error:
        if decision.verdict == "allowed":
            finding = undecided("receipt-unwritable", "the attempt could not be recorded", error)
            return replace(decision, findings=(*decision.findings, finding))
        if not isinstance(facts.receipt, Unreadable):
            return replace(decision, notes=(*decision.notes, f"This verdict could not be recorded: {error}"))
    return decision


def write_termination_log(path: str, text: str) -> None:
    with suppress(OSError), open(path, "w", encoding="utf-8") as file:
        file.write(_cut(text, _TERMINATION_LOG_BYTES))


def post_event(cluster: Cluster, namespace: str, job: str, stamp: Stamp, reason: str, text: str) -> None:
    """Best effort: the verdict stands whether or not the Event does. `job` is NAME or NAME/UID."""
    name, _, uid = job.partition("/")
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        # A fixed name, so that a retry cannot double it.
        "metadata": {"name": f"{name}.{stamp.id}"},
        "involvedObject": {"apiVersion": "batch/v1", "kind": "Job", "namespace": namespace, "name": name, "uid": uid},
        "type": "Warning",
        "reason": reason,
        "message": _cut(text, _EVENT_BYTES),
        "source": {"component": "upgrade-gate"},
        "firstTimestamp": format_time(stamp.at),
        "lastTimestamp": format_time(stamp.at),
        "count": 1,
    }
    with suppress(GateError):
        cluster.create(Resource("v1", "events", namespace), event)


def _cut(text: str, limit: int) -> str:
    """Cuts between lines, since half a command is worse than none."""
    more = "\n(The Job's log has the rest.)"
    if len(encoded := text.encode(errors="replace")) <= limit:
        return text
    return encoded[: limit - len(more)].decode(errors="ignore").rsplit("\n", 1)[0] + more
