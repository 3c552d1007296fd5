"""`stack-receipt migration run`: runs a task, and reports for it."""

import argparse
import os
import signal

from receipt import transitions
from receipt.errors import BadInput, GateError
from receipt.program import BY_VARIABLE, Session, explain, warn
from receipt.waiting import wait, warn_if_undeclared

__all__ = ["run", "wait"]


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
