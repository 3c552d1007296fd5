"""The flags that the two programs share."""

import argparse
import os
from collections.abc import Callable
from typing import TypeVar

from receipt._parse.names import check_name, check_namespace
from receipt._text import parse_duration
from receipt.version import Version

T = TypeVar("T")

EXIT_STATUSES = "Exit status: 0 allowed or done, 1 refused, 2 bad usage or a bad bundle, 3 undecided."


def argument(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Wraps a parser for argparse, which then shows the parser's own message."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


VERSION = argument(Version.parse)
DURATION = argument(parse_duration)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} has no value. Write NAME=VALUE.")
    return name, value


def common_flags(*outputs: str) -> argparse.ArgumentParser:
    """A parent parser. It sets no defaults, so that its flags may stand before or after the command."""
    parser = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    add = parser.add_argument_group("common options").add_argument
    add("--instance", type=argument(check_name), help="the receipt is <instance>-upgrade-receipt (default: the stack)")
    add("-n", "--namespace", type=argument(check_namespace), help="the receipt's namespace (default: as kubectl)")
    add("--kubeconfig", metavar="FILE", help="default: as kubectl, or the pod's own account")
    add("--context", help="a context of the kubeconfig")
    add("--receipt", metavar="FILE", help="keep the receipt in this file, not in a cluster")
    add("--timeout", type=DURATION, help="one deadline for all requests and their retries (default: 30s)")
    add("--by", metavar="NAME", help="who to name in the receipt (default: user@host)")
    add("-o", "--output", choices=["text", "json", *outputs], help="default: text")
    return parser


def from_chart(name: str) -> str | None:
    """A setting from the chart's environment variables. A vendor may pin an older image, which rejects a new flag."""
    return os.environ.get(f"UPGRADE_GATE_{name}")


def add_var_flag(parser: argparse.ArgumentParser) -> None:
    assignment = argument(_assignment)
    parser.add_argument("--var", type=assignment, action="append", default=[], metavar="NAME=VALUE", help="set a var")


def add_bundle_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="BUNDLE", help="the release's bundle.yaml")
    add("--stack-version", type=VERSION, metavar="VERSION", help="the version, if the bundle has none")
    add_var_flag(parser)
    add("--release", help="the Helm release, for ${release} and remedies (default: the instance)")
    add(
        "--marker",
        metavar="NAME",
        default=from_chart("MARKER"),
        help="the release's marker, or '' if it has none (default: <instance>-upgrade-marker)",
    )
    add("--settings", metavar="FILE", help="vars, waivers, an adoption and windows, as under upgradeGate in values")


def add_hook_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that a chart passes to both of its hooks."""
    add = parser.add_argument
    add("--chart", metavar="NAME", default=from_chart("CHART"), help="the chart's name (default: the stack's)")
    add("--lock", choices=["on", "remove"], help="keep the lock's admission policy up to date, or remove it")
    add("--label-version", metavar="TEXT", help="the version in the label that the lock guards (default: the stack's)")


def add_values_flag(parser: argparse.ArgumentParser) -> None:
    about = "values to render a chart with; may be repeated"
    parser.add_argument("-f", "--values", action="append", default=[], metavar="FILE", help=about)


def add_cluster_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--kube-version", metavar="VERSION", help="the Kubernetes to render a chart for (default: 1.34.0)")
    add("--api-versions", action="append", metavar="GROUP/VERSION,...", help="more APIs that a chart may ask for")
