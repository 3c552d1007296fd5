"""The `stack-preflight` program."""

import argparse
import os
from collections.abc import Callable
from importlib import import_module

from preflight.check import check
from preflight.facts import FRESH, UNRECORDED
from receipt import flags, program
from receipt.flags import DURATION, VERSION, argument
from receipt.names import check_name
from receipt.text import parse_time
from receipt.version import Version
from receipt.windows import Window


def main(argv: list[str] | None = None) -> int:
    return program.run(_parser(), argv)


def _later(module: str, name: str) -> Callable[[argparse.Namespace], int]:
    """Imports a command only when it is chosen, so that the hook never loads it."""
    return lambda args: getattr(import_module(module), name)(args)


def _check(args: argparse.Namespace) -> int:
    is_for_chart = args.values or args.bundle.endswith((".tgz", ".tar.gz")) or os.path.isdir(args.bundle)
    return (_later("preflight.ci.check_chart", "check_chart") if is_for_chart else check)(args)


def _add_values_flag(parser: argparse.ArgumentParser) -> None:
    about = "values to render a chart with; may be repeated"
    parser.add_argument("-f", "--values", action="append", default=[], metavar="FILE", help=about)


def _origin(text: str) -> Version | str:
    return text if text in (FRESH, UNRECORDED) else Version.parse(text)


def _parser() -> argparse.ArgumentParser:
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
    _add_values_flag(sub)
    add = sub.add_argument
    add("--from", dest="origin", type=argument(_origin), metavar="VERSION|fresh|unrecorded", help="ask with no cluster")
    add("--to", type=VERSION, metavar="VERSION", help="ask about another target")
    window = argument(Window.parse_words)
    add("--window", type=window, action="append", default=[], metavar="'CRON DURATION [ZONE]'", help="add a window")
    add("--now", type=argument(parse_time), metavar="TIME", help="ask about another time")
    add = sub.add_argument_group("what the hook passes").add_argument
    add("--begin", action="store_true", help="record the attempt or the refusal")
    add("--rollback", action="store_true", help="judge the move as a rollback")
    add("--revision", metavar="N", help="the Helm revision that the hook belongs to")
    flags.add_hook_flags(sub)
    add("--termination-log", metavar="FILE", help="also write a refusal here")
    add("--event-for", metavar="JOB[/UID]", help="also post a refusal as an Event of this Job")

    def over_releases(name: str, about: str, count: str, *outputs: str) -> argparse.ArgumentParser:
        sub = command(name, about, *outputs)
        sub.set_defaults(run=_later(f"preflight.ci.{name}", name))
        sub.add_argument("bundles", nargs=count, metavar="BUNDLE", help="a bundle, a chart folder or a packaged chart")
        sub.add_argument("--stack-version", type=VERSION, metavar="VERSION", help="the version of a bundle with none")
        _add_values_flag(sub)
        sub.add_argument("--release", type=argument(check_name), help="the Helm release (default: the chart's name)")
        return sub

    add = over_releases(
        "lint", "find what would strand a customer or let one past the gate", "*", "github"
    ).add_argument
    add("--helmfile", metavar="PATH", help="check a helmfile's layout, and its releases against its bundle")
    add("-e", "--environment", action="append", default=[], help="an environment of the helmfile; may be repeated")

    sub = command("init", "add the gate to a chart or a helmfile, or bring a helmfile's bundle up to date")
    sub.set_defaults(run=_later("preflight.init.command", "init"))
    add = sub.add_mutually_exclusive_group(required=True).add_argument
    add("chart", nargs="?", metavar="CHART", help="a chart's folder")
    add("--helmfile", metavar="PATH", help="the root file, or a folder such as helmfile.d")
    add = sub.add_argument
    _add_values_flag(sub)
    add("-e", "--environment", action="append", default=[], help="may be repeated (default: all that it declares)")
    add("--stack", type=argument(check_name), metavar="NAME", help="the stack's name (default: chart or folder)")
    add("--stack-version", type=VERSION, metavar="VERSION", help="the release of the stack that you are preparing")
    add("--no-hooks", action="store_true", help="give a chart only the precheck, which needs no image")
    add = sub.add_mutually_exclusive_group().add_argument
    add("--yes", action="store_true", help="change a helmfile's files without asking")
    add("--dry-run", action="store_true", help="only show the changes, and exit 1 if there are any")

    sub = over_releases("matrix", "give the verdict and the route for every pair", "+", "markdown", "mermaid")
    flags.add_var_flag(sub)
    sub.add_argument("--expect", metavar="FILE", help="exit 1 on any change from this output of -o json")

    sub = command("fleet", "give the verdict and the route for many installations", "csv", "markdown")
    sub.set_defaults(run=_later("preflight.fleet.command", "fleet"))
    add = sub.add_argument
    add("bundle", metavar="BUNDLE", help="a bundle, a chart folder or a packaged chart")
    # With nargs="*", argparse would take no source that follows a flag.
    add("sources", nargs="+", default=[], metavar="SOURCE", help="a receipt file, a List or a folder").required = False
    add("--contexts", action="append", default=[], metavar="NAME,...", help="also read these clusters")
    add("--stack-version", type=VERSION, metavar="VERSION", help="the version, if the bundle has none")
    flags.add_var_flag(sub)

    sub = command("rehearse", "try the upgrades of a chart on a throwaway cluster, which --context names")
    sub.set_defaults(run=_later("preflight.rehearse.command", "rehearse"))
    add = sub.add_argument
    add("bundles", nargs="+", metavar="CHART", help="a chart folder or a packaged chart, for each release")
    _add_values_flag(sub)
    add("--release", type=argument(check_name), help="the Helm release (default: the chart's name)")
    add("--junit", metavar="FILE", help="also write the results here, as JUnit XML")
    add("--wait", type=DURATION, default="10m", help="how long to wait for a release's migrations (default: 10m)")
    add("--helm-timeout", type=DURATION, default="5m", help="for each hook and rollout (default: 5m)")

    sub = command("upgrade", "upgrade a Helm release hop by hop, along the route")
    sub.set_defaults(run=_later("preflight.upgrade.command", "upgrade"))
    add = sub.add_argument
    add("release", type=argument(check_name), metavar="RELEASE")
    add("chart", metavar="CHART", help="REPO/CHART, oci://..., or a chart's name with --repo")
    add("--repo", metavar="URL", help="an HTTP repository, or the oci:// path that holds the chart")
    add("--to", type=VERSION, metavar="VERSION", help="default: the newest stable release")
    add("--max", choices=["patch", "minor", "major"], default="major", help="the part that may change (default: major)")
    add("--dry-run", action="store_true", help="check the first hop and print the route")
    add("--wait", type=DURATION, default="0", help="how long to wait for a migration or a window (default: 0)")
    add("--helm-timeout", type=DURATION, default="10m", help="for each hook and rollout (default: 10m)")
    add("--report-url", metavar="URL", help="post the outcome here as JSON")
    add("--credentials", metavar="FOLDER", help="holds username and password, or ca.crt (default: Helm's own)")
    add("--plain-http", action="store_true", help="the OCI registry has no TLS")
    return parser
