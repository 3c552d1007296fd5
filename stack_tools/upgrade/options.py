"""The flags of `upgrade`."""

from collections.abc import Sequence
from dataclasses import dataclass

from receipt.errors import BadInput
from receipt.version import Version
from stack_tools.repository.charts import RepositoryOptions
from stack_tools.upgrade.outcome import Stopped
from stack_tools.walk import WalkOptions

POLL_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class UpgradeOptions(WalkOptions, RepositoryOptions):
    """The flags of `upgrade`. `cli` describes each."""

    to: Version | None = None
    max: str = "major"
    rules: str | None = None
    dry_run: bool = False
    report_url: str | None = None
    # The addresses that came from a Secret. No message may show more of one than its host.
    secret_addresses: Sequence[str] = ()

    def limit_from(self, installed: Version) -> Version | None:
        """The first version that --max puts out of reach. Raises BadInput if --to lies there."""
        limit = {"patch": installed.next_minor, "minor": installed.next_major}.get(self.max)
        if self.to and limit and self.to.core >= limit:
            raise BadInput(f"--to {self.to} is further from {installed} than --max {self.max} allows. Change one.")
        return limit

    def ahead(self, installed: str, latest: Version) -> Stopped:
        """The end of a run whose release is past its goal."""
        goal = f"--to {self.to}" if self.to else f"the repository, whose newest release is {latest}"
        return Stopped("ahead", f"{self.release} {installed} is ahead of {goal}.")

    def current(self, installed: str, latest: Version, limit: Version | None) -> Stopped:
        """The end of a run that has no newer release to take."""
        more = f" {latest} is beyond --max {self.max}." if limit and latest >= limit else ""
        return Stopped("current", f"{self.release} {installed} is already current.{more}")
