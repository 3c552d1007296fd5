"""How a run ended. Only `detail` can quote a customer's values, and it is never posted."""

import base64
import json
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any

from receipt.errors import BadInput
from receipt.safety.move import Finding
from receipt.text import warn
from receipt.version import Version
from stack_tools.repository.access import split_login

EXIT_STATUS = {"upgraded": 0, "planned": 0, "current": 0, "ahead": 0, "refused": 1, "left-alone": 1, "unverified": 1}
_SECONDS_TO_POST = 10


class Stopped(Exception):
    """Ends a run with a result other than reaching its goal."""

    def __init__(self, result: str, summary: str, detail: str = "") -> None:
        self.result, self.summary, self.detail = result, summary, detail


@dataclass
class Outcome:
    release: str
    namespace: str
    result: str = "interrupted"
    summary: str = "The run was interrupted."
    started: Version | None = None
    installed: Version | None = None
    goal: Version | None = None
    hops: list[Version] = field(default_factory=list)
    # Where those are app versions: the start and each hop, with the version of its chart.
    titles: list[str] = field(default_factory=list)
    # Only their codes, severities and subjects are reported.
    findings: Sequence[Finding] = ()
    dry_run: bool = False
    # What limits the result, whichever it is.
    caveat: str = ""

    def end(self, result: str, reason: str = "") -> None:
        """Sets the result and its summary, which starts with the hops so that no ending hides them."""
        self.result = result
        self.summary = " ".join(filter(None, [self._journey(), reason, self.caveat]))

    def _journey(self) -> str:
        if not self.hops:
            return ""
        versions = " -> ".join(self.titles or map(str, [self.started, *self.hops]))
        return f"{self.release} {'would go' if self.dry_run else 'went'} {versions}."

    def as_json(self) -> dict[str, Any]:
        versions = {"from": self.started, "installed": self.installed, "target": self.goal}
        return {
            "release": self.release,
            "namespace": self.namespace,
            "result": self.result,
            "summary": self.summary,
            **{key: str(version) if version else None for key, version in versions.items()},
            "hops": [str(version) for version in self.hops],
            "findings": [{"code": one.code, "severity": one.severity, "subject": one.subject} for one in self.findings],
        }

    def post(self, url: str) -> None:
        """Posts the outcome, and only warns if that fails. The address is not printed, since it may hold a token."""
        try:
            address = split_login(url)
            request = urllib.request.Request(address.url, json.dumps(self.as_json()).encode())
            if address.username or address.password:
                login = base64.b64encode(f"{address.username}:{address.password}".encode()).decode()
                request.add_unredirected_header("Authorization", f"Basic {login}")
            request.add_header("Content-Type", "application/json")
            urllib.request.urlopen(request, timeout=_SECONDS_TO_POST).close()
        except BadInput as error:
            warn(f"WARNING: the outcome was not posted. {error}")
        except (OSError, ValueError, HTTPException) as error:
            warn(f"WARNING: the outcome was not posted: {getattr(error, 'reason', type(error).__name__)}.")
