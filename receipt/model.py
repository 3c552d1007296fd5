"""The receipt: what a cluster is known to run. The modules of `receipt._state` store and change it."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from receipt._text import ago, format_time, one_line
from receipt.version import Version

State = Literal["pending", "running", "complete", "failed"]
# What became of the Job that a task named. "finished" is one that completed.
JobState = Literal["active", "failed", "finished", "gone"]

_MISSED_HEARTBEATS = 5


@dataclass(frozen=True, kw_only=True)
class Record:
    """A JSON object in the receipt. `extra` carries the fields that a later release added."""

    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Task(Record):
    """What was last reported about a migration."""

    state: State = "pending"
    percent: float | None = None
    message: str | None = None
    started_at: datetime | None = None
    updated_at: datetime | None = None
    deadline: datetime | None = None
    by: str | None = None
    job: str | None = None
    reason: str | None = None
    # It began anew while its migration was undone, so it is not the run from before the stack went back.
    restarted: bool = False
    # It reports at least this often, in seconds, while it is alive.
    heartbeat: float | None = None

    def overdue(self, now: datetime) -> bool:
        return self.state == "running" and self.deadline is not None and now > self.deadline

    def silence(self, now: datetime) -> str | None:
        """Why a running task can no longer be taken to be alive. A heartbeat outranks the deadline."""
        if self.state == "running" and self.heartbeat and self.updated_at:
            is_silent = (now - self.updated_at).total_seconds() > self.heartbeat * _MISSED_HEARTBEATS
            return f"silent since {format_time(self.updated_at)}" if is_silent else None
        return f"overdue since {format_time(self.deadline)}" if self.deadline and self.overdue(now) else None

    def details(self, now: datetime) -> str:
        """Progress and age, such as "62%, last report 4 minutes ago"."""
        parts = [
            f"{self.percent:g}%" if self.percent is not None else "",
            one_line(self.reason or self.message or "")[:200],
            f"last report {ago(self.updated_at, now)}" if self.updated_at else "",
        ]
        return ", ".join(filter(None, parts))


@dataclass(frozen=True, kw_only=True)
class Declared(Record):
    """What a bundle said of a migration, kept for older bundles, which cannot know it."""

    introduced_in: Version
    irreversible: bool = False
    # The stack went back below `introduced_in`, so whatever the task still reports is about data that is gone.
    undone: bool = False
    # A release wrote data in the form that an irreversible migration brings, so it does not matter if the task ran.
    new_form: bool = False
    required_before: Version | None = None

    def is_in(self, release: Version, declares: Collection[str] | None, migration: str) -> bool:
        """Whether a release has this migration. `declares` are the ids in its bundle, or None if that is not known."""
        if declares is not None and migration in declares:
            return release.core >= self.introduced_in
        # After a backport, a higher release may be an older one. Only past its range may a bundle drop a migration.
        must_declare = declares is not None and self.required_before and release.core < self.required_before
        return release >= self.introduced_in and not must_declare


@dataclass(frozen=True, kw_only=True)
class Applied(Record):
    """The version of a component that a release of the stack brought."""

    version: Version
    stack_version: Version


@dataclass(frozen=True, kw_only=True)
class Span(Record):
    """The versions of a component that an attempt may have brought."""

    lowest: Version
    highest: Version


@dataclass(frozen=True, kw_only=True)
class Waiver(Record):
    code: str
    subject: str | None = None
    to: Version
    reason: str

    @property
    def name(self) -> str:
        return f"{self.code} {self.subject}" if self.subject else self.code

    @property
    def key(self) -> str:
        """What follows "waiver." in its key of the receipt."""
        return re.sub(r"[^-.\w]", ".", f"{self.name} {self.to}", flags=re.ASCII)[:240]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.name} {self.to} {self.reason}".encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class Pinned(Record):
    """The version at which a release of a stack holds one of its members."""

    chart: str
    version: Version
    # The label that holds that version, if it is not the chart's.
    label: str | None = None
    unchecked: bool = False
    # For a member that is turned off: the release of the stack that last applied it.
    stack_version: Version | None = None


@dataclass(frozen=True, kw_only=True)
class Installed(Record):
    """More about a release. An older writer leaves it as it was, so read it through `Receipt.release`."""

    version: Version
    digest: str
    downgrade: str | None = None
    component_downgrade: Mapping[str, str] = field(default_factory=dict)
    # The name of its marker, if it has one.
    marker: str | None = None
    # By NAMESPACE/NAME.
    members: Mapping[str, Pinned] = field(default_factory=dict)
    turned_off: Mapping[str, Pinned] = field(default_factory=dict)
    # The blocking migrations that it runs.
    blocking: tuple[str, ...] = ()
    # For each var that is true or false, whether it has ever been true here.
    switches: Mapping[str, bool] = field(default_factory=dict)
    # For the chart, which skips the hooks while its hash of their inputs is the same and these migrations are complete.
    inputs: str | None = None
    runs: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Attempt(Record):
    """A change that the gate allowed and the writer has not confirmed."""

    # None if it began on an installation of unknown version.
    lowest: Version | None = None
    highest: Version
    to: Version
    fresh: bool = False
    started_at: datetime | None = None
    components: Mapping[str, Span] = field(default_factory=dict)
    # The strictest `downgrade` of the releases that it may have applied.
    downgrade: str | None = None
    # They hold for its retries, even if they have left the values.
    waivers: tuple[Waiver, ...] = ()
    # What the marker said when the latest move began. Helm's own rollback goes there.
    previous: Version | None = None
    # Equal to `to` while every release that may be running has a marker. An older gate changes only `to`.
    marked: Version | None = None
    # What to record when it is done, so that a gate with another bundle can. Read it through `release`.
    brings: Installed | None = None
    brings_components: Mapping[str, str] = field(default_factory=dict)
    # What the writer last found unfinished: each member or blocking migration, with the reason.
    lagging: Mapping[str, str] = field(default_factory=dict)
    # The same for the members, as a gate has found them since.
    seen: Mapping[str, str] = field(default_factory=dict)

    @property
    def release(self) -> Installed | None:
        """`brings`, unless an older gate has since changed the target."""
        return self.brings if self.brings and self.brings.version == self.to else None


@dataclass(frozen=True, kw_only=True)
class Refusal(Record):
    to: Version
    at: datetime
    summary: str
    rollback: bool = False
    # What the marker said, if there was no receipt.
    applied: Version | None = None


@dataclass(frozen=True, kw_only=True)
class Passed(Record):
    """A finding that the mode `warn` has let through."""

    code: str
    subject: str | None = None
    to: Version

    def __str__(self) -> str:
        return " ".join(filter(None, [self.code, self.subject, f"on the move to {self.to}"]))


@dataclass(frozen=True, kw_only=True)
class Guard(Record):
    """One version that the lock admits in the label of one Helm release's objects."""

    stack_version: Version
    namespace: str
    release: str
    chart: str
    label: str
    value: str


@dataclass(frozen=True, kw_only=True)
class Lock(Record):
    """What the admission policy was last built from."""

    guards: tuple[Guard, ...] = ()
    namespaces: tuple[str, ...] = ()
    marker: str | None = None
    # The release that was recorded before this one.
    previous: Version | None = None

    @property
    def admitted(self) -> list[Version]:
        return sorted({guard.stack_version for guard in self.guards})


@dataclass(frozen=True, kw_only=True)
class Failure(Record):
    at: datetime
    summary: str


@dataclass(frozen=True, kw_only=True)
class Event(Record):
    """One entry of the history."""

    id: str
    at: datetime
    by: str
    action: str
    version: Version | None = None
    subject: str | None = None
    reason: str | None = None


_PENDING = Task()


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """Without `version` it is not a receipt of anything yet, but it may hold reports."""

    stack: str | None = None
    version: Version | None = None
    digest: str | None = None
    installed: Installed | None = None
    migrations: Mapping[str, Task] = field(default_factory=dict)
    declared: Mapping[str, Declared] = field(default_factory=dict)
    components: Mapping[str, Applied] = field(default_factory=dict)
    attempt: Attempt | None = None
    waivers: Mapping[str, Waiver] = field(default_factory=dict)
    refusal: Refusal | None = None
    lock: Lock | None = None
    # Why the last writer recorded nothing.
    writer_failure: Failure | None = None
    # Helm revisions that the gate refused, each with its version, oldest first.
    refused_revisions: Mapping[str, Version] = field(default_factory=dict)
    # The fingerprints of the waivers that have served their move.
    spent_waivers: tuple[str, ...] = ()
    history: tuple[Event, ...] = ()
    # Keys that a later release, or anyone else, added.
    extra: Mapping[str, str] = field(default_factory=dict)
    # What is wrong with each report or waiver that makes no sense, by its key. `extra` keeps its text.
    damaged: Mapping[str, str] = field(default_factory=dict)
    # The mode in which the gate last ran. None for `enforce`.
    mode: str | None = None
    passed: tuple[Passed, ...] = ()

    @property
    def release(self) -> Installed | None:
        """`installed`, while it is about the recorded release."""
        record = self.installed
        return record if record and (record.version, record.digest) == (self.version, self.digest) else None

    @property
    def lowest(self) -> Version | None:
        """The lowest version that may be running. None if nothing says."""
        return min(filter(None, [self.version, self.attempt.lowest if self.attempt else None]), default=None)

    @property
    def highest(self) -> Version | None:
        """The highest version that may be running."""
        return max(filter(None, [self.version, self.attempt.highest if self.attempt else None]), default=None)

    def task(self, migration: str) -> Task:
        """The report that counts for a migration."""
        task = self.migrations.get(migration, _PENDING)
        return _PENDING if self.is_undone(migration) and not task.reason else task

    def is_undone(self, migration: str) -> bool:
        declared = self.declared.get(migration)
        return declared is not None and declared.undone

    def report_problem(self, migration: str) -> str | None:
        return self.damaged.get(f"migration.{migration}") if self.damaged else None

    def has_report(self, migration: str) -> bool:
        return migration in self.migrations or self.report_problem(migration) is not None

    def has_started(self, migration: str) -> bool:
        """True if the task may have touched the data, whatever its state is now."""
        task = self.task(migration)
        return task.state != "pending" or task.started_at is not None or self.report_problem(migration) is not None

    @property
    def reported(self) -> set[str]:
        """Every migration that has a report, readable or not."""
        unreadable = {key.removeprefix("migration.") for key in self.damaged if key.startswith("migration.")}
        return self.migrations.keys() | unreadable

    def without_damage(self, key: str) -> "Receipt":
        if key not in self.damaged:
            return self
        extra = {other: text for other, text in self.extra.items() if other != key}
        return replace(self, extra=extra, damaged={other: why for other, why in self.damaged.items() if other != key})
