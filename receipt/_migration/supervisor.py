"""`stack-receipt migration run`: runs a task, and reports for it."""

import argparse
import os
import signal
import threading

from receipt._commands.exit_status import warn
from receipt._commands.session import BY_VARIABLE, Session
from receipt._migration.runs import Run
from receipt.errors import BadInput

# A short task needs none.
_SECONDS_TO_FIRST_BEAT = 5


def run(command: list[str], args: argparse.Namespace) -> int:
    if not command:
        raise BadInput("Name the task's command after '--', as in: migration run ID -- ./backfill")
    session = Session(args)
    migrations = [args.id, *vars(args).get("more", [])]
    # If the start cannot be recorded the task does not run, or a rollback could not know that it had.
    this_run = Run.start(session, migrations, args.deadline, args.job)
    if not this_run.starts:
        warn(f"{', '.join(migrations)} is complete already, so the command was not run.")
        return 0

    stop = threading.Event()
    heart = threading.Timer(_SECONDS_TO_FIRST_BEAT, this_run.beat_until, [stop])
    heart.daemon = True
    heart.start()
    status, problem = _supervise(command, os.environ | {BY_VARIABLE: session.stamp().by})
    stop.set()
    heart.cancel()
    if not problem:
        this_run.complete()
        return 0
    warn(f"{', '.join(this_run.starts)} did not finish: {problem}.")
    this_run.fail(problem)
    return status


def _supervise(command: list[str], environment: dict[str, str]) -> tuple[int, str | None]:
    """Runs the command. Returns its exit status as a shell would, and the reason if it did not finish."""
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
