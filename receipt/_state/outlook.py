"""Says what became of a task, from its report and its Job. The gate and `wait` both ask here."""

from datetime import datetime
from typing import Literal, NamedTuple

from receipt.model import JobState, Task

# The message of a task whose sidecar runs while its own container does not.
NOT_STARTED = "its container has not started"


class Outlook(NamedTuple):
    state: Literal["pending", "alive", "failed", "unknown"]
    # They follow the migration's id in a sentence.
    words: str


def outlook(task: Task, job: JobState | None, now: datetime) -> Outlook:
    if task.state == "pending":
        return Outlook("pending", "has not started")
    if task.state == "failed" and job == "active":
        return Outlook("alive", "has failed, and its Job is trying again")
    if task.state == "failed" or job == "failed":
        return Outlook("failed", "has failed")
    if job in ("gone", "finished"):
        return Outlook("unknown", f"has an unknown outcome: its Job is {job}, and it did not report")
    # A Job stays active for minutes after its node has died, so a missing heartbeat outranks it.
    if (silence := task.silence(now)) and (task.heartbeat or job != "active"):
        return Outlook("unknown", f"is {silence}, and its outcome is unknown")
    if task.message == NOT_STARTED:
        return Outlook("alive", "is held up, as when its image cannot be pulled")
    return Outlook("alive", "is still running, past its deadline" if task.overdue(now) else "is running")
