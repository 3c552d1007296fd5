"""`stack-receipt migration run` and `wait`: the two commands that last as long as a task does."""

import argparse
import math
import os
import signal
import time

from receipt import show, transitions
from receipt.errors import BadInput, GateError, Refused, Unreadable
from receipt.model import Receipt
from receipt.program import BY_VARIABLE, Session, explain, warn

_POLL_SECONDS = 1.0


def warn_if_undeclared(receipt: Receipt, migration: str) -> None:
    """Only a warning: a task can run before any gate or writer has seen its bundle."""
    if (receipt.version or receipt.declared) and migration not in receipt.declared:
        declared = ", ".join(sorted(receipt.declared)[:20]) or "none"
        warn(f"WARNING: the receipt declares no migration {migration!r}. It declares: {declared}.")


def run(command: list[str], args: argparse.Namespace) -> int:
    if not command:
        raise BadInput("Name the task's command after '--', as in: migration run ID -- ./backfill")
    session = Session(args)
    # If the start cannot be recorded the task does not run, or a rollback could not know that it had.
    receipt = session.store.update(lambda r: transitions.start(r, session.stamp(), args.id, args.deadline, args.job))
    warn_if_undeclared(receipt, args.id)
    if receipt.task(args.id).state == "complete":
        warn(f"{args.id} is complete already, so the command was not run.")
        return 0

    status, problem = _supervise(command, os.environ | {BY_VARIABLE: session.stamp().by})
    if session.cluster:
        session.cluster.restart_clock()
    if not problem:
        session.store.update(lambda r: transitions.complete(r, session.stamp(), args.id))
        return 0
    warn(f"{args.id} did not finish: {problem}.")
    try:
        session.store.update(lambda r: transitions.fail(r, session.stamp(), args.id, problem, if_owner=True))
    except GateError as error:
        warn(f"WARNING: that could not be recorded. {explain(error)}")
    return status


def _supervise(command: list[str], environment: dict[str, str]) -> tuple[int, str | None]:
    """The command's exit status as a shell would give it, and why it does not count as finished, if it does not."""
    import subprocess

    stopping = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)
    received: list[int] = []
    child: subprocess.Popen[bytes] | None = None

    def forward(number: int, _: object) -> None:
        received.append(number)
        if child:
            child.send_signal(number)

    for number in (*stopping, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, forward)
    try:
        started = subprocess.Popen(command, env=environment)
    except OSError as error:
        return 127 if isinstance(error, FileNotFoundError) else 126, f"{command[0]}: {error.strerror}"
    child, early = started, list(received)
    for waiting in early:
        child.send_signal(waiting)
    code = child.wait()
    status = 128 - code if code < 0 else code
    # A task that is told to stop often exits 0 with its work half done.
    if stop := next((number for number in received if number in stopping), None):
        return status, f"stopped by {signal.Signals(stop).name}"
    return status, f"exit status {status}" if status else None


def wait(args: argparse.Namespace) -> int:
    session = Session(args)
    deadline = time.monotonic() + session.timeout if "timeout" in args else math.inf
    store, shown = session.store, None
    while True:
        if session.cluster:
            session.cluster.restart_clock()
            session.cluster.deadline = min(session.cluster.deadline, deadline + _POLL_SECONDS)
        receipt = store.load() or Receipt()
        if shown is None:
            warn_if_undeclared(receipt, args.id)
        task = receipt.task(args.id)
        lost = show.lost_jobs(session.cluster, {args.id: task}).get(args.id)
        text, data = show.one_task(args.id, receipt, lost)
        if task.state == "complete":
            session.say(text, data)
            return 0
        if task.state == "failed":
            raise Refused(f"{text} Fix the cause and run the task again.")
        if show.doubt_about(receipt, args.id, lost):
            raise Unreadable(text, "Look at the task's log. Run it again, or confirm it with `complete --reason`.")
        if time.monotonic() >= deadline:
            raise Refused(f"{text} The wait timed out.")
        if (news := (task.state, task.percent, task.message)) != shown:
            warn(text)
            shown = news
        time.sleep(max(min(_POLL_SECONDS, deadline - time.monotonic()), 0))
