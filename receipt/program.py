"""What the two programs share: their common flags, what those open, and how a run ends."""

import argparse
import atexit
import gc
import json
import os
import platform
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

from receipt import about
from receipt.bundle import Bundle
from receipt.bundle_file import parse_bundle
from receipt.cluster import Cluster
from receipt.document import read_document
from receipt.errors import BadInput, GateError, Unreadable
from receipt.names import check_name, check_namespace
from receipt.settings import Settings, parse_settings
from receipt.store import ConfigMapStore, FileStore, Store
from receipt.text import parse_duration, printable
from receipt.transitions import Stamp
from receipt.version import Version

T = TypeVar("T")

# `migration run` sets it, so that the reports of its command count as its own.
BY_VARIABLE = "UPGRADE_GATE_BY"
EXIT_STATUSES = "Exit status: 0 allowed or done, 1 refused, 2 bad usage or a bad bundle, 3 undecided."


def argument(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Lets argparse show the parser's own message."""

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
    """What a chart says in a variable, because a vendor may pin an older image, which would reject a new flag."""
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
    """What a chart tells both of its hooks."""
    add = parser.add_argument
    add("--chart", metavar="NAME", default=from_chart("CHART"), help="the chart's name (default: the stack's)")
    add("--lock", choices=["on", "remove"], help="keep the lock's admission policy up to date, or remove it")
    add("--label-version", metavar="TEXT", help="the version in the label that the lock guards (default: the stack's)")


class Session:
    """What the common flags name. Nothing is opened until it is used."""

    def __init__(self, args: argparse.Namespace, *, offline: bool = False) -> None:
        self.args = args
        flag = vars(args).get
        self.file: str | None = flag("receipt")
        self.instance: str | None = flag("instance")
        self.output: str = flag("output", "text")
        self.timeout: float = flag("timeout", timedelta(seconds=30)).total_seconds()
        self._namespace: str | None = flag("namespace")
        if self.file is not None:
            namespace, instance = FileStore(self.file, self.instance or "stack").saved_from()
            self._namespace, self.instance = self._namespace or namespace, self.instance or instance
        # A receipt file stands in for the cluster, unless one is named too.
        self._offline = offline or (self.file is not None and not (flag("kubeconfig") or flag("context")))
        if self.timeout <= 0:
            raise BadInput("--timeout leaves no time for a request. Give one such as 30s.")

    @cached_property
    def cluster(self) -> Cluster | None:
        flag = vars(self.args).get
        if self._offline:
            return None
        return Cluster(flag("kubeconfig"), flag("context"), self.timeout, json.loads(from_chart("METADATA") or "{}"))

    @property
    def namespace(self) -> str:
        return self._namespace or (self.cluster.namespace if self.cluster else "default")

    @cached_property
    def settings(self) -> Settings:
        given = parse_settings(read_document(self.args.settings)) if self.args.settings else Settings()
        return replace(given, variables={**given.variables, **dict(self.args.var)})

    def read_bundle(self) -> Bundle:
        """Also settles the instance, which is the stack's name unless one was given."""
        bundle = parse_bundle(
            read_document(self.args.bundle),
            stack_version=self.args.stack_version,
            variables=self.settings.variables,
            release=self.args.release or self.instance,
            namespace=self.namespace,
        )
        self.instance = self.instance or bundle.stack
        return replace(bundle, inputs=from_chart("INPUTS") or None)

    @property
    def store(self) -> Store:
        if self.file is not None:
            return FileStore(self.file, self.instance or "stack", self.timeout)
        if not self.instance or not self.cluster:
            raise BadInput("Say which receipt: --instance NAME for a cluster, or --receipt FILE.")
        return ConfigMapStore(self.cluster, self.namespace, self.instance)

    def stamp(self) -> Stamp:
        by = vars(self.args).get("by") or os.environ.get(BY_VARIABLE)
        by = by or "@".join(filter(None, [os.environ.get("USER"), platform.node()]))
        return Stamp(os.urandom(6).hex(), datetime.now(UTC), by[:100])

    def say(self, text: str, data: Any) -> None:
        """Prints the result in the form that was asked for."""
        print(json.dumps(data, indent=2) if self.output == "json" else printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def explain(error: Exception) -> str:
    if isinstance(error, Unreadable):
        return f"{error}\n{error.remedy}".rstrip()
    if isinstance(error, GateError):
        return str(error)
    return f"The program failed ({type(error).__name__}: {error}). Please report it. UPGRADE_GATE_DEBUG=1 shows where."


def run(parser: argparse.ArgumentParser, argv: list[str] | None) -> int:
    """Runs the chosen command. No failure ends in a traceback, or in the status of a refusal."""
    # Nearly all that a run builds lives to its end, so looking for garbage often, or on the way out, only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    parser.add_argument("--version", action="version", version=f"%(prog)s {about.VERSION}", dest=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # As process 1 of a container, a program ignores SIGTERM unless it says otherwise.
    with suppress(ValueError):
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3
    except Exception as error:
        if os.environ.get("UPGRADE_GATE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        warn(f"{parser.prog}: {explain(error)}")
        return error.status if isinstance(error, GateError) else 3
    return status
