"""Runs the real `helm`."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from receipt.errors import BadInput, Unreadable
from receipt.safety.commands import Commands

_PRECHECK = re.compile(r"execution error at \((.*?)/templates/[^)]*\): (REFUSED: [^\n]*?\[([-a-z, ]+)\]\. .*)")


class PrecheckRefusal(NamedTuple):
    text: str
    codes: list[str]
    # Where the settings of the chart that refused stand in the release's values.
    values_key: str


def precheck_refusal(helm_error: str) -> PrecheckRefusal | None:
    """The refusal in an error of Helm's, if a precheck caused that error."""
    if not (match := _PRECHECK.search(helm_error)):
        return None
    subcharts = match[1].split("/charts/")[1:]
    return PrecheckRefusal(match[2], match[3].split(", "), ".".join([*subcharts, "upgradeGate"]))


def values_flags(files: Iterable[str]) -> list[str]:
    # Helm reads this flag as a line of CSV, and would fetch a path that looks like a URL.
    return ['--values="{}"'.format(os.path.abspath(file).replace('"', '""')) for file in files]


@dataclass(frozen=True)
class Helm:
    flags: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def at(cls, commands: Commands) -> "Helm":
        """A Helm for the cluster and the namespace of a release."""
        return cls((f"--namespace={commands.namespace}", *commands.cluster_flags("--kube-context")))

    def run(self, *arguments: str, stdin: str = "") -> str:
        """Runs a command, and returns its output. Raises Unreadable with Helm's own words, which may quote values."""
        # These would point Helm at another cluster than the one that was checked.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HELM_KUBE")}
        try:
            process = subprocess.Popen(
                [os.environ.get("HELM_BIN") or "helm", *self.flags, *arguments],
                env={**inherited, **self.environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                # Helm must get one signal, from us. A second one would end it with the release still pending.
                start_new_session=True,
            )
        except OSError as error:
            raise BadInput(f"helm could not be run: {error.strerror}. Put Helm 3.14 or later on the PATH.") from None
        try:
            out, errors = process.communicate(stdin)
        except BaseException:
            process.terminate()
            process.communicate()
            raise
        if process.returncode:
            raise Unreadable(f"`helm {arguments[0]}` failed:\n{errors.strip()[-4000:]}")
        return out

    def json(self, *arguments: str, stdin: str = "") -> Any:
        out = self.run(*arguments, "--output=json", stdin=stdin)
        # Helm may print what it pulls ahead of the result.
        return json.loads(out.strip().rpartition("\n")[2])

    def pull(self, chart: str, scratch: str, *flags: str) -> str:
        """Pulls a chart into a new folder within `scratch`, and gives its path."""
        folder = tempfile.mkdtemp(dir=scratch)
        self.run("pull", chart, f"--destination={folder}", *flags)
        # A signature's file has the name of its chart and an ending, so it sorts second.
        return os.path.join(folder, min(os.listdir(folder)))
