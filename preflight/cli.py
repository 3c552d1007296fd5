"""The `stack-preflight` program."""

import argparse
import os
import sys

from preflight._check.command import check
from receipt._commands import exit_status, flags
from receipt._commands.flags import VERSION, add_values_flag, argument
from receipt._text import parse_time
from receipt.version import Version


def main(argv: list[str] | None = None) -> int:
    return exit_status.run(_parser(sys.argv[1:] if argv is None else argv), argv)


def _check(args: argparse.Namespace) -> int:
    if (
        args.values
        or args.kube_version
        or args.api_versions
        or args.bundle.endswith((".tgz", ".tar.gz"))
        or os.path.isdir(args.bundle)
    ):
        from preflight._ci.check_chart import check_chart

        return check_chart(args)
    return check(args)


def _window(text: str) -> object:
    from receipt._policy.windows import Window

    return Window.parse_words(text)


def _origin(text: str) -> Version | str:
    return text if text in ("fresh", "unrecorded") else Version.parse(text)


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "stack-preflight",
        description="Refuses an unsafe upgrade before any workload changes.",
        epilog=flags.EXIT_STATUSES,
        parents=[flags.common_flags()],
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, about: str, *outputs: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about, parents=[flags.common_flags(*outputs)])

    sub = command("check", "give the verdict and the route for a move to the version of a bundle or a chart")
    sub.set_defaults(run=_check)
    flags.add_bundle_flags(sub)
    add_values_flag(sub)
    flags.add_cluster_flags(sub)
    add = sub.add_argument
    add("--from", dest="origin", type=argument(_origin), metavar="VERSION|fresh|unrecorded", help="ask with no cluster")
    add("--to", type=VERSION, metavar="VERSION", help="ask about another target")
    window = argument(_window)
    add("--window", type=window, action="append", default=[], metavar="'CRON DURATION [ZONE]'", help="add a window")
    add("--now", type=argument(parse_time), metavar="TIME", help="ask about another time")
    add = sub.add_argument_group("what the hook passes").add_argument
    add("--begin", action="store_true", help="record the attempt or the refusal")
    add("--rollback", action="store_true", help="judge the move as a rollback")
    add("--revision", metavar="N", help="the Helm revision that the hook belongs to")
    flags.add_hook_flags(sub)
    add("--termination-log", metavar="FILE", help="also write a refusal here")
    add("--event-for", metavar="JOB[/UID]", help="also post a refusal as an Event of this Job")
    # The hook runs `check`, and its start-up time counts.
    if words[:1] != ["check"]:
        from preflight._other_commands import add_commands

        add_commands(command)
    return parser
