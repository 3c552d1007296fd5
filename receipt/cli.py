"""The `stack-receipt` program."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from receipt._commands import exit_status, flags, show, write
from receipt._commands.flags import DURATION, VERSION, argument
from receipt._commands.session import Session
from receipt._migration import launcher, supervisor, waiting, wrapper
from receipt._parse.names import check_id
from receipt._policy.codes import waiver_problem
from receipt._state import migration_state, overrides, reports
from receipt._state.history import Stamp
from receipt._state.store import once
from receipt.errors import BadInput, Refused, Unreadable
from receipt.model import Receipt, Waiver


def main(argv: list[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    # Split here, because argparse would take the task's own flags for ours.
    cut = words.index("--") if "--" in words else len(words)
    return exit_status.run(_parser(words[cut + 1 :]), words[:cut])


def _reason(text: str) -> str:
    if not 0 < len(text.strip()) <= 1000:
        raise ValueError("Give a reason of 1 to 1,000 characters.")
    return text.strip()


def _percent(text: str) -> float:
    number = text.removesuffix("%")
    if not (number.replace(".", "", 1).isdecimal() and float(number) <= 100):
        raise ValueError(f"{text!r} is not a number from 0 to 100.")
    return float(number)


def _parser(task_command: list[str]) -> argparse.ArgumentParser:
    common = [flags.common_flags()]
    parser = argparse.ArgumentParser(
        "stack-receipt", description="Records what a cluster runs.", epilog=flags.EXIT_STATUSES, parents=common
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    reason = argument(_reason)

    def command(group: Any, name: str, run: Callable[[argparse.Namespace], int] | None, about: str) -> Any:
        sub = group.add_parser(name, help=about, description=about, parents=common)
        sub.set_defaults(run=run, verb=name)
        return sub

    sub = command(commands, "write", write.write, "record that a bundle's version was applied")
    flags.add_bundle_flags(sub)
    flags.add_hook_flags(sub)
    sub.add_argument("--best-effort", action="store_true", help="on failure, warn and exit 0")
    gated = bool(flags.from_chart("GATED"))
    sub.add_argument(
        "--gated", action="store_true", default=gated, help="record no unsafe move that a gate has not allowed"
    )

    sub = command(commands, "show", show.show, "print a receipt")
    sub.add_argument("-A", "--all-namespaces", action="store_true", help="a line for every receipt in the cluster")
    sub.add_argument(
        "--expect", type=VERSION, metavar="VERSION", help="exit 1 unless this is recorded, and all is done"
    )

    sub = command(commands, "wait", waiting.wait_for_release, "wait for the blocking migrations of a bundle's release")
    flags.add_bundle_flags(sub)

    sub = command(commands, "adopt", _adopt, "state the installed version of a cluster that has no receipt")
    sub.add_argument("version", type=VERSION, metavar="VERSION")
    sub.add_argument("--reason", type=reason, required=True)
    sub.add_argument("--replace", action="store_true", help="overrule the receipt and the marker")

    sub = command(commands, "waive", _waive, "lift one finding for one target version")
    sub.add_argument("code", metavar="CODE")
    sub.add_argument("--subject", help="the finding's subject, if it has one")
    sub.add_argument("--to", type=VERSION, required=True, metavar="VERSION")
    sub.add_argument("--reason", type=reason, required=True)

    group = command(commands, "migration", None, "report on a migration").add_subparsers(required=True, metavar="VERB")
    verbs = {
        "start": command(group, "start", _report, "report that the task is running"),
        "progress": command(group, "progress", _report, "report how far it is"),
        "complete": command(group, "complete", _report, "report that it is done; an operator adds --reason"),
        "fail": command(group, "fail", _report, "report that it failed"),
        "reset": command(group, "reset", _report, "return it to pending, so that it must run again"),
        "wait": command(group, "wait", waiting.wait, "wait until it is complete, or until --timeout if one is given"),
        "run": command(group, "run", partial(supervisor.run, task_command), "run ID -- COMMAND, unless it is complete"),
        "watch": command(group, "watch", wrapper.watch, "for the chart: report for a task in the same pod"),
        "launch": command(group, "launch", launcher.launch, "for the chart: start a detached task's Job"),
    }
    for name, sub in verbs.items():
        add = sub.add_argument
        add("id", type=argument(check_id), metavar="ID")
        add("more", nargs="*", type=argument(check_id), metavar="ID", help="more migrations of the same task")
        if name in ("start", "run"):
            add("--deadline", type=DURATION, default=reports.DEFAULT_DEADLINE, help="overdue after (default: 24h)")
        if name in ("start", "run", "watch"):
            add("--job", metavar="NAMESPACE/NAME", help="the task's Job, so that the gate can see what became of it")
        if name == "launch":
            add("--job-file", required=True, metavar="FILE", help="the Job, as JSON")
        if name == "progress":
            add("--percent", type=argument(_percent))
            add("--message")
        if name == "fail":
            add("--message", "--reason")
        if name in ("complete", "reset"):
            add("--reason", type=reason, help="enters the history")
    return parser


def _change(session: Session, transition: Callable[..., Receipt], *arguments: Any, **options: Any) -> Receipt:
    stamp = session.stamp()
    return session.store.update(once(stamp.id, lambda receipt: transition(receipt, stamp, *arguments, **options)))


def _adopt(args: argparse.Namespace) -> int:
    session = Session(args)
    if not args.replace and session.cluster:
        marker = show.marker_of(session, session.store.load() or Receipt())
        if isinstance(marker, Unreadable):
            raise marker
        if marker and marker.version != args.version:
            raise Refused(
                f"The marker says {marker.version}, not {args.version}. If the marker is wrong, add --replace."
            )
    receipt = _change(session, overrides.adopt, args.version, args.reason, overrule=args.replace)
    session.say(f"Adopted {args.version} in {session.store.where}.", show.as_json(receipt))
    return 0


def _waive(args: argparse.Namespace) -> int:
    if problem := waiver_problem(args.code, args.subject):
        raise BadInput(problem)
    session = Session(args)
    waiver = Waiver(code=args.code, subject=args.subject, to=args.to, reason=args.reason)
    receipt = _change(session, overrides.waive, waiver)
    session.say(f"Waived {waiver.name} for the move to {args.to}.", show.as_json(receipt))
    return 0


def _report(args: argparse.Namespace) -> int:
    session, migrations = Session(args), [args.id, *args.more]
    run_file = wrapper.run_file()
    if run_file and args.verb == "start":
        wrapper.start(session, run_file, migrations, args)
    elif run_file and args.verb == "complete":
        wrapper.complete(session, run_file)
    else:
        receipt = _change(session, _reported, migrations, args)
        for migration in migrations:
            waiting.warn_if_undeclared(receipt, migration)
        session.say(*show.tasks(migrations, receipt))
    return 0


def _reported(receipt: Receipt, stamp: Stamp, migrations: list[str], args: argparse.Namespace) -> Receipt:
    for migration in migrations:
        match args.verb:
            case "start":
                receipt = reports.start(receipt, stamp, migration, args.deadline, args.job)
            case "progress":
                receipt = reports.progress(receipt, stamp, migration, args.percent, args.message)
            case "fail":
                receipt = reports.fail(receipt, stamp, migration, args.message)
            case "complete":
                receipt = reports.complete(receipt, stamp, migration, args.reason)
            case _:
                receipt = migration_state.reset(receipt, stamp, migration, args.reason)
    return receipt
