"""The containers that the chart puts around a task whose image has no client.

One reports the start and one the completion. Between them runs the task, and beside them a sidecar. Kubernetes stops
that sidecar when the pod is over, so if nothing has reported a completion by then, the task has failed.
"""

import argparse
import os
import signal
import threading
from pathlib import Path

from receipt._commands.flags import from_chart
from receipt._commands.session import Session
from receipt._kube.jobs import job_states
from receipt._migration.runs import PROGRESS_VARIABLE, Run, read_progress
from receipt.model import Task

_POLL_SECONDS = 0.5


def run_file() -> str | None:
    """Where the containers share their run. None outside the wrapper."""
    return from_chart("RUN")


def start(session: Session, path: str, migrations: list[str], args: argparse.Namespace) -> None:
    if progress := os.environ.get(PROGRESS_VARIABLE):
        # The task may run as any user.
        Path(progress).touch()
        os.chmod(progress, 0o666)
    Run.start(session, migrations, args.deadline, args.job).save(path)


def complete(session: Session, path: str) -> None:
    if run := Run.load(session, path):
        run.complete()
        os.unlink(path)


def watch(args: argparse.Namespace) -> int:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    session, path = Session(args), run_file() or ""
    while not (stop.is_set() or os.path.exists(path)):
        stop.wait(_POLL_SECONDS)
    if run := Run.load(session, path):
        run.beat_until(stop)
        if os.path.exists(path) and not _was_deleted(session, args.job):
            run.fail(_last_words())
    return 0


def _was_deleted(session: Session, job: str | None) -> bool:
    """Whether the Job is gone. The task was then stopped from outside, which is no failure of its own."""
    if not session.cluster:
        return False
    session.cluster.restart_clock()
    return job_states(session.cluster, {"own": Task(state="running", job=job)}).get("own") == "gone"


def _last_words() -> str:
    progress = read_progress()
    return "the task ended without success" + (f": {progress[1]}" if progress and progress[1] else "")
