"""The findings of each rule, from facts to the verdict. `make mutate` counts on these rows."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest

from preflight.facts import Facts, HealthFailure, Present, Running
from receipt.changes.completion import Sighting
from receipt.errors import Damaged, Unreadable
from receipt.live_checks import Component, Health, Member, Requirement, Workload
from receipt.marker import Marker
from receipt.model import (
    NOT_STARTED,
    Applied,
    Attempt,
    Declared,
    Failure,
    Guard,
    Installed,
    Lock,
    Passed,
    Pinned,
    Receipt,
    Refusal,
    Span,
    Task,
    Waiver,
)
from receipt.policy import Barrier, Stop
from receipt.probes import Reading
from receipt.safety.codes import waiver_problem
from receipt.settings import Adoption, Settings, Window
from tests.world import A_WORKLOAD, NOW, V, ask, at, bundle

MARKER = "acme-upgrade-marker"
DENIED = Unreadable("forbidden", "Grant it.")
HOUR = timedelta(hours=1)
FILL = {"id": "fill", "introducedIn": "1.2.0"}
BLOCKING = {"id": "schema", "introducedIn": "2.0.0", "blocking": True}
SINCE = {"receiptsSince": "1.1.0"}
SINCE_2 = {"receiptsSince": "2.0.0"}
ONE_WAY = {"fill": Declared(introduced_in=V("1.2.0"), irreversible=True)}


def on(version, attempt=None, release=None, **fields):
    """A receipt. `release` holds fields of the recorded release."""
    installed = None if release is None else Installed(version=V(version), digest=None, **release)
    return Receipt(version=V(version), attempt=attempt, installed=installed, **fields)


def moving(lowest, highest, to=None, **fields):
    return Attempt(lowest=lowest and V(lowest), highest=V(highest), to=V(to or highest), **fields)


def shown(receipt, marker=None, **more):
    """A cluster with workloads, whose marker was sought."""
    applied = Marker(V(marker)) if isinstance(marker, str) else marker
    return Facts(receipt, A_WORKLOAD, marker=applied, marker_name=MARKER, **more)


def waiver(code, to, subject=None):
    return Waiver(code=code, subject=subject, to=V(to), reason="checked")


def in_values(*waivers):
    return Settings(waivers=waivers)


def row(claim, cluster, target, *expected, policy=None, migrations=(), parts=None, **question):
    """Each of `expected` is a finding as `described` gives it. `parts` are fields of the parsed bundle."""
    release = replace(bundle(target, policy=policy or {}, migrations=list(migrations)), **parts or {})
    return pytest.param(cluster, release, question, list(expected), id=claim)


def described(finding):
    flags = ["(no route)"] * bool(finding.voids_route) + ["(wait)"] * bool(finding.clears_with_time)
    return " ".join(filter(None, [finding.severity, finding.code, finding.subject, *flags]))


def task(jobs=None, **fields):
    return Facts(on("1.2.0", migrations={"fill": Task(**fields)}), jobs={"fill": jobs} if jobs else {})


def refused(to="3.0.1", rollback=False, **fields):
    return on("1.0.0", refusal=Refusal(to=V(to), at=NOW, summary="refused", rollback=rollback), **fields)


def locked(*versions):
    guards = [Guard(stack_version=V(v), namespace="n", release="r", chart="c", label="l", value=v) for v in versions]
    return on("2.0.0", lock=Lock(guards=tuple(guards)))


def db(tag, pinned=False, **policy):
    workload = Workload(kind="StatefulSet", namespace="shop", name="db")
    return {"components": (Component(name="db", workload=workload, pinned=pinned, **policy).with_tag(tag),)}


def db_runs(*live, said=None, attempt=None, release=None, by="2.0.0", unnumbered=()):
    """The stack is at 2.0.0. `said` is what the receipt has for the component, as of the release `by`."""
    records = {"db": Applied(version=V(said), stack_version=V(by))} if said else {}
    running = Running(tuple(map(V, live)), unnumbered) if live or unnumbered else None
    return Facts(on("2.0.0", attempt, release, components=records), components={"db": running})


def db_moving(lowest, highest):
    return moving("2.0.0", "2.1.0", components={"db": Span(lowest=V(lowest), highest=V(highest))})


def api(version, **fields):
    members = (Member(name=name, namespace="shop", chart=name, version=V(version), **fields) for name in ("new", "api"))
    return {"releases": tuple(members)}


def api_seen(*live):
    return {"shop/api": DENIED if live == (DENIED,) else tuple(Sighting("a workload", "api", V(one)) for one in live)}


def pins(version, **fields):
    return {"members": {"shop/api": Pinned(chart="api", version=V(version), **fields)}}


def api_moving(lowest, highest, to, brings):
    return moving(lowest, highest, to, brings=Installed(version=V(to), digest="digest", marker=MARKER, **pins(brings)))


def api_runs(*live, attempt=None, **pinned):
    """The stack and its member are recorded at 2.2.0."""
    return Facts(on("2.2.0", attempt, pins("2.2.0", **pinned)), members=api_seen(*live))


def api_unrecorded(*live, **more):
    return Facts(None, Present("a workload"), members=api_seen(*live), **more)


def api_turned_off(*live, after="1.0.0"):
    """The stack is at 2.2.0. Its member has stayed at 1.0.0, which the release `after` brought."""
    left = Pinned(chart="api", version=V("1.0.0"), stack_version=after and V(after))
    return Facts(on("2.2.0", release={"turned_off": {"shop/api": left}}), members=api_seen(*live))


def adopting(version, to):
    return Settings(adopt=Adoption(version=V(version), to=V(to), reason="seen"))


def passed(code, to, subject=None):
    return (Passed(code=code, subject=subject, to=V(to)),)


def jumping(marker="3.0.0", to="3.0.0", code="major-skipped", passed_to="3.0.0"):
    """The mode `warn` has let a jump from 1.0.0 through, and that upgrade has not finished."""
    return shown(on("1.0.0", moving("1.0.0", "3.0.0", to), passed=passed(code, passed_to)), marker)


def window(start, zone="UTC"):
    return Window.parse(f"{start} 1h {zone}")


AUTH = Requirement(instance="auth", namespace="shop", at_least=V("3.0.0"))
MAIL = Requirement(instance="mail", namespace="shop", at_least=V("1.0.0"))
NEEDS = {"requires": (MAIL, AUTH)}
READY = {"health": (Health(name="ready", api_version="apps/v1", resource="deployments", selector="app=acme"),)}
FAILS = HealthFailure("fails")
NO_OLD = {"health": (Health(name="old", api_version="v1", resource="pods", cluster_scoped=True, absent=True),)}
CLOSED = Settings(windows=(window("0 3 * * *"),))
GONE = on("2.0.0", release={"marker": MARKER})
JUMP = waiver("major-skipped", "3.0.0")
SENT_UP = ["refusal receipt-missing", "refusal major-skipped"]
NOT_SENT = ["refusal receipt-missing (no route)"]
ATTEMPT = "warning attempt-unfinished"
PRINTED_WAIVER = r'"code\\":\\"([^\\]*)\\"(?:,\\"subject\\":\\"([^\\]*))?'
BACK = {"is_rollback": True, "marker": MARKER}

# fmt: off
ROWS = [
    row("an unreadable receipt is undecided", Facts(DENIED), "2.0.0", "undecided receipt-unreadable"),
    row("a damaged receipt is undecided", Facts(Damaged("nonsense")), "2.0.0", "undecided receipt-unreadable"),
    row("an unreadable marker is undecided", shown(on("2.0.0"), DENIED), "2.0.0",
        "undecided receipt-unreadable marker"),
    row("an unreadable legacy marker is undecided", Facts(legacy=DENIED), "2.0.0",
        "undecided receipt-unreadable legacyMarker"),
    row("an unreadable footprint is undecided", Facts(present=DENIED), "2.0.0", "undecided footprint-unreadable"),

    row("an unknown version is sent to the first receipt", shown(None), "2.0.0", "refusal receipt-missing",
        policy=SINCE),
    row("an unknown version must otherwise be adopted", shown(None), "2.0.0", "refusal receipt-missing"),
    row("a stack's gate asks for an adoption too", shown(None), "2.0.0", "refusal receipt-missing", marker=""),
    row("a marker in the first line leaves the route", shown(None, "1.2.0"), "2.0.0", "refusal receipt-missing",
        policy=SINCE),
    row("a marker past the first line voids the route", shown(None, "2.0.0"), "3.0.0",
        "refusal receipt-missing (no route)", policy=SINCE),
    row("a lone marker is refused", replace(shown(None, "2.0.0"), present=None), "2.0.0",
        "refusal receipt-missing (no route)"),
    row("an adoption for another target does not apply", Facts(), "2.0.0", "refusal receipt-missing",
        settings=adopting("1.0.0", "1.1.0")),
    row("an adoption may not contradict the marker", shown(None, "2.1.0"), "4.0.0",
        "refusal adoption-mismatch (no route)", settings=adopting("2.0.0", "4.0.0")),

    row("a safe unchecked move is a warning", shown(on("2.0.0"), "2.1.0"), "2.2.0", "warning receipt-stale"),
    row("an unchecked jump up is refused", shown(on("1.0.0"), "3.0.0"), "5.0.0", "refusal receipt-stale (no route)"),
    row("an unchecked jump over a stop is refused", shown(on("2.2.0"), "2.4.0"), "2.4.0",
        "refusal receipt-stale (no route)", policy={"stops": [{"version": "2.3"}]}),
    row("an unchecked jump over a barrier is refused", shown(on("2.2.0"), "2.6.0"), "2.7.0",
        "refusal receipt-stale (no route)", policy={"barriers": [{"version": "2.6"}]}),
    row("an unchecked blocked release may be left", shown(on("2.0.0"), "2.1.1"), "2.1.2", "warning running-blocked",
        "warning receipt-stale", policy={"blocked": [{"version": "2.1.1"}]}),
    row("an unchecked jump back is refused", shown(on("2.0.0"), "1.0.0"), "2.1.0", "refusal receipt-stale (no route)"),
    row("a blocked release that is only recorded counts as running", on("2.1.1"), "2.1.2", "warning running-blocked",
        policy={"blocked": [{"version": "2.1.1"}]}),
    row("the recorded release undoes a jump back", shown(on("2.0.0"), "1.0.0"), "2.0.0"),
    row("the marker tells of an irreversible migration",
        shown(on("1.1.0"), Marker(V("1.2.0"), irreversible=("fill",))), "1.1.0", "refusal migration-irreversible fill",
        "warning receipt-stale"),
    row("a missing marker holds a move up", shown(GONE), "2.1.0", "refusal receipt-stale (no route)"),
    row("a missing marker lets the recorded release in", shown(GONE), "2.0.0"),
    row("a missing marker and an unreadable legacy marker hold all", shown(GONE, legacy=DENIED),
        "2.0.0", "undecided receipt-stale"),

    row("an uninstall is a warning", Facts(on("2.0.0"), looked_for=("x",)), "2.0.0", "warning receipt-orphaned"),
    row("another bundle for the same version is a warning", on("2.0.0", digest="old"), "2.0.0",
        "warning digest-changed"),
    row("another version may have another bundle", on("2.0.0", digest="old"), "2.1.0"),
    row("a writer's failure is a warning", on("2.0.0", writer_failure=Failure(at=NOW, summary="no right")), "2.0.0",
        "warning writer-failed"),
    row("an open attempt is a warning", on("2.0.0", moving("2.0.0", "2.1.0", started_at=NOW)), "2.1.0", ATTEMPT),

    row("a barrier voids the route", "1.0.0", "3.0.0", "refusal barrier-crossed 2.6 (no route)",
        policy={"barriers": [{"version": "2.6", "reason": "moves the data", "url": "https://example.com"}]}),
    row("a waived barrier leaves the route", "1.0.0", "3.0.0", "waived barrier-crossed 2.6 (no route)",
        "refusal major-skipped", policy={"barriers": [{"version": "2.6"}]},
        settings=in_values(waiver("barrier-crossed", "3.0.0", "2.6"))),
    row("with no step a major is a barrier", "1.0.0", "2.0.0", "refusal barrier-crossed 2.0.0 (no route)",
        policy={"step": "none"}),
    row("a skipped stop is refused", "2.2.0", "2.4.0", "refusal stop-skipped 2.3",
        policy={"stops": [{"version": "2.3"}]}),
    row("too many steps are refused", "1.0.0", "4.0.0", "refusal major-skipped", policy={"maxSteps": 2}),
    row("a blocked release is refused", "2.0.0", "2.1.1", "refusal version-blocked",
        policy={"blocked": [{"version": "2.1.1", "reason": "loses jobs"}]}),
    row("a downgrade is refused", "2.0.0", "1.0.0", "refusal downgrade"),

    row("a task that has not started is refused", task(), "2.0.0", "refusal migration-incomplete fill",
        migrations=[FILL]),
    *(
        row(f"a task that {state} {'is waited for' if waits else 'must run again'}", facts, "2.0.0",
            "refusal migration-incomplete fill" + " (wait)" * waits, migrations=[FILL])
        for state, facts, waits in [
            ("runs", task(state="running"), True),
            ("is held up", task("active", state="running", message=NOT_STARTED), True),
            ("was held up in a Job that is gone", task("gone", state="running", message=NOT_STARTED), False),
            ("has failed", task(state="failed", job="shop/fill"), False),
            ("has failed and is tried again", task("active", state="failed", job="shop/fill"), True),
            ("runs in a failed Job", task("failed", state="running"), False),
            ("runs in a Job that is gone", task("gone", state="running"), False),
            ("runs in a finished Job", task("finished", state="running"), False),
            ("is overdue", task(state="running", deadline=NOW - HOUR), False),
            ("is overdue in an active Job", task("active", state="running", deadline=NOW - HOUR), True),
            ("is silent in an active Job", task("active", state="running", heartbeat=10, updated_at=NOW - HOUR), False),
        ]
    ),
    row("a report that makes no sense is undecided", on("1.2.0", damaged={"migration.fill": "nonsense"}), "2.0.0",
        "undecided migration-incomplete fill", migrations=[FILL]),
    row("such a report does not soften a skipped migration", on("1.1.0", damaged={"migration.fill": "nonsense"}),
        "2.0.0", "refusal migration-skipped fill", migrations=[FILL]),
    row("such a report is a warning where it is not needed", on("1.2.0", damaged={"migration.fill": "nonsense"}),
        "1.3.0", "warning migration-incomplete fill", migrations=[FILL]),
    row("a lost task is a warning where it is not needed", task("gone", state="running"), "1.3.0",
        "warning migration-incomplete fill", migrations=[FILL]),
    row("so is an overdue one", task(state="running", deadline=NOW - HOUR), "1.3.0",
        "warning migration-incomplete fill", migrations=[FILL]),
    row("a supposed task is no warning", replace(task(state="failed"), supposed=True), "1.3.0", migrations=[FILL]),
    row("a task that is unknown and retried is a warning", task("active", state="failed"), "1.3.0",
        "warning migration-incomplete fill"),
    row("a task that is unknown and has not started is nothing", task(), "1.3.0"),
    row("a complete task is nothing, whatever became of its Job", task("gone", state="complete"), "1.3.0",
        migrations=[FILL]),

    row("a waiver in values lifts its finding", "1.0.0", "3.0.0", "waived major-skipped", settings=in_values(JUMP)),
    row("a waiver in the receipt lifts its finding", on("1.0.0", waivers={"a": JUMP}), "3.0.0", "waived major-skipped"),
    row("a waiver of the attempt holds for its retry", on("1.0.0", moving("1.0.0", "3.0.0", waivers=(JUMP,))), "3.0.0",
        "waived major-skipped", ATTEMPT),
    row("a waiver for another target lifts nothing", "1.0.0", "3.0.1", "refusal major-skipped",
        settings=in_values(JUMP)),
    row("a spent waiver in values lifts nothing", on("1.0.0", spent_waivers=(JUMP.fingerprint,)), "3.0.0",
        "refusal major-skipped", settings=in_values(JUMP)),
    row("a waiver in the receipt is never spent", on("1.0.0", waivers={"a": JUMP}, spent_waivers=(JUMP.fingerprint,)),
        "3.0.0", "waived major-skipped"),
    row("a waiver leaves a warning as it is", shown(on("2.0.0"), "2.1.0"), "2.2.0", "warning receipt-stale",
        settings=in_values(waiver("receipt-stale", "2.2.0"))),
    row("a waiver of a jump holds for the next move", shown(on("1.0.0"), "3.0.0"), "3.1.0",
        "waived receipt-stale (no route)", settings=in_values(waiver("receipt-stale", "3.0.0"))),
    row("no other waiver may name the jump", shown(on("2.0.0"), "2.1.0"), "4.0.0", "refusal major-skipped",
        "warning receipt-stale", settings=in_values(waiver("major-skipped", "2.1.0"))),
    row("a waiver of another jump lifts nothing", shown(on("1.0.0"), "3.0.0"), "3.1.0",
        "refusal receipt-stale (no route)", settings=in_values(waiver("receipt-stale", "2.0.0"))),

    row("warn lets a refusal through", "1.0.0", "3.0.0", "warning major-skipped", mode="warn"),
    row("warn lets through what could not be read", Facts(DENIED), "2.0.0", "warning receipt-unreadable", mode="warn"),
    row("warn leaves a waiver as it is", "1.0.0", "3.0.0", "waived major-skipped", "warning stop-skipped 2.3",
        policy={"stops": [{"version": "2.3"}]}, settings=in_values(JUMP), mode="warn"),
    row("warn hides no finding behind a barrier", "1.0.0", "3.0.0", "warning barrier-crossed 2.6 (no route)",
        "warning major-skipped", policy={"barriers": [{"version": "2.6"}]}, mode="warn"),
    row("a rollback takes the marker's mode", shown(on("2.0.0"), Marker(V("2.0.0"), mode="warn")), "1.0.0",
        "warning downgrade", **BACK),
    row("and not that of its own revision", shown(on("2.0.0"), "2.0.0"), "1.0.0", "refusal downgrade", mode="warn",
        **BACK),
    row("an upgrade takes its own mode", shown(on("2.0.0"), Marker(V("2.0.0"), mode="warn")), "1.0.0",
        "refusal downgrade"),
    row("a jump that warn let through may be finished", jumping(), "3.0.0", "warning major-skipped", ATTEMPT),
    *(
        row(f"a jump is refused if {why}", facts, "3.0.0", "refusal major-skipped", ATTEMPT)
        for why, facts in [
            ("warn let it through and it was never applied", jumping(marker="1.0.0")),
            ("another move has begun since", jumping(to="1.1.0")),
            ("warn let another finding through", jumping(code="stop-skipped")),
            ("warn let another move through", jumping(passed_to="3.0.1")),
        ]
    ),
    row("warn gives no version to a cluster that had none",
        shown(Receipt(attempt=moving(None, "2.0.0"), passed=passed("receipt-missing", "2.0.0")), "2.0.0"), "2.0.0",
        "refusal receipt-missing (no route)", ATTEMPT),
    row("warn does not excuse a check that fails now", replace(jumping(code="requirement-unmet"), peers={AUTH: None}),
        "3.0.0", "refusal requirement-unmet auth", ATTEMPT, policy={"step": "any"}, parts=NEEDS),
    *(
        row(f"{code} stays a warning after warn", on("2.0.0", passed=passed(code, "2.0.0", "fill")), "2.1.0",
            f"warning {code} fill", migrations=[FILL])
        for code in ("migration-skipped", "migration-incomplete")
    ),
    row("until the migration is complete", replace(at("2.0.0", fill="complete"),
        passed=passed("migration-skipped", "2.0.0", "fill")), "2.1.0", migrations=[FILL]),
    row("it is no warning beside its own refusal", on("1.2.0", passed=passed("migration-incomplete", "2.0.0", "fill")),
        "2.0.0", "refusal migration-incomplete fill", migrations=[FILL]),
    row("a rollback is not warned of it", on("2.0.0", passed=passed("migration-skipped", "2.0.0", "fill")), "2.1.0",
        migrations=[FILL], **BACK),
    row("no other finding stays a warning", on("2.4.0", passed=passed("stop-skipped", "2.4.0", "2.3")), "2.5.0"),

    row("a rollback may not deploy a refused revision", on("2.0.0", refused_revisions={"4": V("2.1.0")}), "2.1.0",
        "refusal revision-refused (no route)", revision="4", **BACK),
    row("a revision's number may have been used again", on("2.0.0", refused_revisions={"4": V("3.0.0")}), "2.1.0",
        revision="4", **BACK),
    row("a rollback to what was applied last passes", shown(on("1.0.0"), "3.0.0"), "3.0.0", **BACK),
    row("such a rollback meets an irreversible migration",
        shown(on("1.1.0", moving("1.1.0", "1.2.0"), declared=ONE_WAY, migrations={"fill": Task(state="failed")}),
              "1.1.0"), "1.1.0", "refusal migration-irreversible fill", **BACK),
    row("a rollback meets an unreadable receipt", Facts(DENIED), "2.0.0", "undecided receipt-unreadable", **BACK),
    row("a rollback meets a missing receipt", shown(None), "2.0.0", "refusal receipt-missing", **BACK),
    row("a rollback that no chart asks about meets it too", shown(None, "2.1.0"), "2.0.0",
        "refusal receipt-missing (no route)", is_rollback=True),
    row("a rollback up meets the checkpoints", "1.0.0", "3.0.0", "refusal major-skipped", **BACK),
    row("a rollback to the attempt's highest does not", on("1.0.0", moving("1.0.0", "3.0.0")), "3.0.0", **BACK),
    row("a rollback meets the downgrade policy", on("2.0.0", moving("2.0.0", "2.1.0")), "1.0.0", "refusal downgrade",
        **BACK),
    row("an attempt from an unknown version may be rolled back", shown(Receipt(attempt=moving(None, "1.2.0"))), "0.9.0",
        policy=SINCE, **BACK),
    row("an upgrade may not do the same", shown(Receipt(attempt=moving(None, "1.2.0"))), "0.9.0", "refusal downgrade",
        ATTEMPT, policy=SINCE),
    row("nor may a rollback from above that attempt", shown(Receipt(attempt=moving(None, "1.2.0")), "1.3.0"), "0.9.0",
        "refusal downgrade", policy=SINCE, **BACK),
    row("a rollback does not run a blocking migration", "1.0.0", "2.0.0", "refusal migration-incomplete schema",
        migrations=[BLOCKING], **BACK),
    row("a refusal lets no rollback up pass", refused(), "3.0.0", "refusal major-skipped", is_rollback=True),

    row("a lock that cannot be read is undecided", Facts(locked("2.0.0"), locked=DENIED), "2.1.0",
        "undecided lock-failed", lock="on"),
    row("a rollback meets that too", Facts(locked("2.0.0"), locked=DENIED), "2.0.0", "undecided lock-failed", **BACK),
    row("a hook that keeps the lock is not held", Facts(locked("2.0.0"), locked=True), "2.1.0", lock="on"),
    row("a lock that would deny the move refuses it", Facts(locked("2.0.0"), locked=True), "2.1.0",
        "refusal lock-held"),
    row("a lock that admits the move is a warning", Facts(locked("2.0.0"), locked=True), "2.0.0", "warning lock-held"),
    row("a lock of an earlier installation refuses", Facts(locked=True), "2.0.0", "refusal lock-held"),
    row("a lock holds an upgrade to what was applied last", shown(locked("2.0.0"), "2.1.0", locked=True), "2.1.0",
        "refusal lock-held", "warning receipt-stale"),
    row("a lock does not hold Helm's own rollback", shown(locked("2.0.0"), "2.1.0", locked=True), "2.1.0",
        "warning lock-held", **BACK),

    row("a component may take one step", db_runs("14", said="14"), "2.1.0", parts=db("15")),
    row("a component that was not read is not judged", on("2.0.0"), "2.1.0", parts=db("16")),
    row("a component may not skip from its lowest", db_runs("14", "15"), "2.1.0", "refusal component-skipped db",
        parts=db("16")),
    row("a component may have to run each minor", db_runs("14.1"), "2.1.0", "refusal component-skipped db",
        parts=db("14.3", step="minor")),
    row("a component may go back within its major", db_runs("14.2"), "2.1.0", parts=db("14.1")),
    row("a component that is new is nothing", db_runs(), "2.1.0", parts=db("16")),
    row("a component has stops", db_runs("14.1"), "2.1.0", "refusal component-skipped db",
        parts=db("14.5", stops=(Stop(name="14.3", version=V("14.3")),))),
    row("a component has barriers", db_runs("14"), "2.1.0", "refusal barrier-crossed db (no route)",
        parts=db("15", barriers=(Barrier(name="15", version=V("15")),))),
    row("a component may not go back from its highest", db_runs("14.1", "14.2", "15"), "2.1.0",
        "refusal component-downgrade db", parts=db("14.5")),
    row("a component keeps the installed policy", db_runs("14.2", release={"component_downgrade": {"db": "never"}}),
        "2.1.0", "refusal component-downgrade db", parts=db("14.1")),
    row("a component keeps the target's policy", db_runs("14.2"), "2.0.0", "refusal component-downgrade db",
        parts=db("14.1", downgrade="never")),
    row("a floating tag is no downgrade", Facts(on("2.0.0"), components={"db": Running((V("14.2"),))}), "2.1.0",
        parts=db("14", downgrade="never")),
    row("a component that is gone is judged by the receipt", db_runs(said="14"), "2.1.0",
        "refusal component-skipped db",
        parts=db("16")),
    row("and by the attempt", db_runs(said="15", attempt=db_moving("14", "15")), "2.1.0",
        "refusal component-skipped db", ATTEMPT, parts=db("16")),
    row("which adds to the receipt", db_runs(said="14", attempt=db_moving("15", "15")), "2.1.0",
        "refusal component-skipped db", ATTEMPT, parts=db("16")),
    row("an attempt need not name a component", db_runs(said="15", attempt=moving("2.0.0", "2.1.0")), "2.1.0", ATTEMPT,
        parts=db("16")),
    row("a fresh install has no component",
        replace(db_runs(), receipt=replace(db_runs(said="14").receipt, version=None)),
        "2.1.0", parts=db("16")),
    row("abandoning an attempt may take a component back", db_runs("15", said="14", attempt=db_moving("14", "15")),
        "2.0.0", "warning component-downgrade db", ATTEMPT, parts=db("14")),
    row("even one that was never recorded", db_runs("15", attempt=db_moving("15", "15")), "2.0.0",
        "warning component-downgrade db", ATTEMPT, parts=db("14")),
    row("but no further than the record", db_runs("15", said="14", attempt=db_moving("14", "15")), "2.0.0",
        "refusal component-downgrade db", ATTEMPT, parts=db("13")),
    row("an unreadable component is undecided", Facts(on("2.0.0"), components={"db": DENIED}), "2.1.0",
        "undecided component-skipped db", parts=db("15")),
    row("a running tag with no number is no version", db_runs(unnumbered=(Reading("latest"),)), "2.1.0",
        "refusal version-unknown db", parts=db("15")),
    row("nor is a new one", db_runs("14"), "2.1.0", "refusal version-unknown db", parts=db("latest")),
    row("a component a step from its record is refused", db_runs("14", said="15"), "2.1.0", "refusal receipt-drift db",
        parts=db("15")),
    row("so is one a step above it", db_runs("16", said="15", attempt=db_moving("14", "15")), "2.1.0",
        "refusal receipt-drift db", ATTEMPT, parts=db("16")),
    row("applying the recorded release cures that", db_runs("14", said="15"), "2.0.0", "warning receipt-drift db",
        parts=db("15")),
    row("less than a step is a warning", db_runs("15.1", said="15.2"), "2.1.0", "warning receipt-drift db",
        parts=db("15.2")),
    row("a component within its attempt has not drifted", db_runs("14", "15", said="14", attempt=db_moving("15", "15")),
        "2.1.0", ATTEMPT, parts=db("15")),
    row("a pinned component does not drift", db_runs("14", said="15"), "2.1.0", parts=db("15", pinned=True)),
    row("nor does one that an earlier release recorded", db_runs("14", said="15", by="1.0.0"), "2.1.0", parts=db("15")),

    row("a member at its record is nothing", api_runs("2.2.0"), "2.3.0", parts=api("2.3.0")),
    row("a member with no record is nothing", on("2.2.0"), "2.3.0", parts=api("2.3.0")),
    row("a member that is behind holds a move up", api_runs("2.1.0", "2.4.0"), "2.3.0", "refusal release-mismatch api",
        parts=api("2.3.0")),
    row("it does not hold the recorded release", api_runs("2.1.0"), "2.2.0", "warning release-mismatch api",
        parts=api("2.2.0")),
    row("it does not hold a move that wants it there", api_runs("2.1.0"), "2.3.0", "warning release-mismatch api",
        parts=api("2.1.0")),
    row("a member that is ahead is a warning", api_runs("2.4.0"), "2.3.0", "warning release-mismatch api",
        parts=api("2.3.0")),
    row("a member that is gone is a warning", api_runs(), "2.3.0", "warning release-mismatch api", parts=api("2.3.0")),
    row("an attempt may have removed it", api_runs(attempt=moving("2.2.0", "2.3.0")), "2.3.0", ATTEMPT,
        parts=api("2.3.0")),
    row("an unchecked member is nothing", api_runs("2.1.0", unchecked=True), "2.3.0", parts=api("2.3.0")),
    row("a member that is read elsewhere now is nothing", api_runs("2.1.0", label="version"), "2.3.0",
        parts=api("2.3.0")),
    row("an unreadable member holds a move up", api_runs(DENIED), "2.3.0", "undecided release-mismatch api",
        parts=api("2.3.0")),
    row("an unreadable member holds no other", api_runs(DENIED), "2.2.0", "warning release-mismatch api",
        parts=api("2.2.0")),
    *(
        row(f"after a failed downgrade a member {claim}", api_runs(live, attempt=attempt), "2.3.0", *found, ATTEMPT,
            parts=api("2.3.0"))
        for claim, live, attempt, *found in [
            ("may be at its goal", "2.1.0", api_moving("2.1.0", "2.2.0", "2.1.0", "2.1.0")),
            ("may be on its way", "2.1.5", api_moving("2.1.0", "2.2.0", "2.1.0", "2.1.0"),
             "warning release-mismatch api"),
            ("may not be below", "2.0.0", api_moving("2.1.0", "2.2.0", "2.1.0", "2.1.0"),
             "refusal release-mismatch api"),
            ("may be anywhere once the goal has changed", "2.0.0", api_moving("2.0.0", "2.2.0", "2.1.0", "2.1.0"),
             "warning release-mismatch api"),
        ]
    ),

    row("with no receipt a member may be at its target", api_unrecorded("2.3.0"), "2.3.0", policy=SINCE_2,
        parts=api("2.3.0")),
    row("with no receipt a member may not go back", api_unrecorded("2.4.0", "2.2.0", "2.1.0"), "2.3.0",
        "refusal release-mismatch api (no route)", policy=SINCE_2, parts=api("2.3.0")),
    row("with no receipt a member must be read", api_unrecorded(DENIED), "2.3.0", "undecided release-mismatch api",
        policy=SINCE_2, parts=api("2.3.0")),
    *(
        row(f"an adoption of {adopted} {claim}", api_unrecorded(*live), "2.3.0", *found,
            parts=api("2.3.0", has_stack_version=has_stack_version), settings=adopting(adopted, "2.3.0"))
        for adopted, claim, live, has_stack_version, *found in [
            ("2.2.0", "is borne out by a member", ["2.2.0"], True),
            ("2.2.0", "is refuted by a member", ["2.2.0", "2.1.0"], True, "refusal release-mismatch api"),
            ("2.2.0", "is not refuted by one with the stack's version by chance", ["1.0.0"], False),
            ("2.3.0", "holds any member, as the target", ["2.2.0"], False, "refusal release-mismatch api"),
        ]
    ),
    row("a legacy marker is no adoption", api_unrecorded("2.1.0", legacy=(V("2.2.0"),)), "2.3.0",
        parts=api("2.3.0", has_stack_version=True)),
    *(
        row(f"a stack with no receipt {claim}", facts, "3.0.0", *found, policy=policy,
            parts=api("3.0.0", has_stack_version=has_stack_version))
        for claim, facts, has_stack_version, policy, found in [
            ("is sent up if its members are older", api_unrecorded("1.0.0"), True, SINCE_2, SENT_UP),
            ("is not sent back", api_unrecorded("1.0.0", "1.1.0", "2.0.0"), True, SINCE_2, NOT_SENT),
            ("is sent nowhere if they show no version", api_unrecorded("1.0.0"), False, SINCE_2, NOT_SENT),
            ("is adopted if no release writes the first", api_unrecorded("1.0.0"), True, {}, NOT_SENT),
            ("is sent up if it is only supposed", api_unrecorded(supposed=True), False, SINCE_2, SENT_UP),
        ]
    ),
    *(
        row(f"a member that is turned on again {claim}", facts, target, *found, policy=policy, parts=api(goal))
        for claim, facts, target, goal, policy, *found in [
            ("may not skip a major", api_turned_off("1.0.0"), "3.0.0", "3.0.0", {}, "refusal release-mismatch api"),
            ("may not cross a barrier", api_turned_off("1.0.0"), "2.3.0", "2.3.0", {"barriers": [{"version": "2.1"}]},
             "refusal release-mismatch api"),
            ("may take one step", api_turned_off("1.0.0"), "2.3.0", "2.3.0", {}),
            ("may stay as it is", api_turned_off("1.0.0"), "3.0.0", "1.0.0", {}),
            ("may have been upgraded by hand", api_turned_off("0.9.0", "1.0.0", "2.0.0"), "3.0.0", "3.0.0", {}),
            ("may have been uninstalled", api_turned_off(), "3.0.0", "3.0.0", {}),
            ("is free if nothing says when it stopped", api_turned_off("1.0.0", after=None), "3.0.0", "3.0.0", {}),
            ("must be read if it may skip", api_turned_off(DENIED), "3.0.0", "3.0.0", {},
             "undecided release-mismatch api"),
            ("need not be read otherwise", api_turned_off(DENIED), "2.3.0", "2.3.0", {}),
        ]
    ),

    row("another stack may be just new enough", Facts(on("2.0.0"), peers={AUTH: on("3.0.0")}), "2.1.0", parts=NEEDS),
    row("another stack may not be older", Facts(on("2.0.0"), peers={MAIL: on("1.0.0"), AUTH: on("2.9.0")}), "2.1.0",
        "refusal requirement-unmet auth", parts=NEEDS),
    row("another stack must be there", Facts(on("2.0.0"), peers={AUTH: None}), "2.1.0",
        "refusal requirement-unmet auth", parts=NEEDS),
    row("another stack's first attempt is not enough",
        Facts(on("2.0.0"), peers={AUTH: Receipt(attempt=moving("3.0.0", "3.0.0"))}), "2.1.0",
        "refusal requirement-unmet auth", parts=NEEDS),
    row("an unreadable stack hides no other", Facts(on("2.0.0"), peers={MAIL: DENIED, AUTH: None}), "2.1.0",
        "undecided requirement-unmet mail", "refusal requirement-unmet auth", parts=NEEDS),
    row("staying needs no other stack", Facts(on("2.0.0"), peers={AUTH: None}), "2.0.0", parts=NEEDS),
    row("a check that passes is nothing", Facts(on("2.0.0"), health={"old": None}), "2.1.0", parts=NO_OLD),
    row("a failed check is refused", Facts(on("2.0.0"), health={"ready": FAILS}), "2.1.0",
        "refusal health-failed ready", parts=READY),
    row("a patch needs no health", Facts(on("2.0.0"), health={"ready": FAILS}), "2.0.1", parts=READY),
    row("a fresh install needs no health", Facts(health={"ready": FAILS}), "2.1.0", parts=READY),
    row("an unknown version does", shown(None, health={"ready": FAILS}), "1.2.0", "refusal health-failed ready",
        policy=SINCE, parts=READY),
    row("what must be absent is refused", Facts(on("2.0.0"), health={"old": FAILS}), "2.1.0",
        "refusal health-failed old", parts=NO_OLD),
    row("an unreadable check is undecided", Facts(on("2.0.0"), health={"ready": DENIED}), "2.1.0",
        "undecided health-failed ready", parts=READY),
    row("a closed window is waited for", "2.0.0", "2.1.0", "refusal window-closed (wait)", settings=CLOSED),
    row("one window that has just opened is enough", "2.0.0", "2.1.0",
        settings=Settings(windows=(window("0 3 * * *"), window("0 12 * * *")))),
    row("two windows may open at once", "2.0.0", "2.1.0",
        settings=Settings(windows=(window("0 12 * * *"), window("0 21 * * *", "Asia/Tokyo")))),
    row("staying needs no window", "2.0.0", "2.0.0", settings=CLOSED),
    row("a fresh install needs no window", "fresh", "2.0.0", settings=CLOSED),
]
# fmt: on


@pytest.mark.parametrize(("cluster", "release", "question", "expected"), ROWS)
def test_findings(cluster, release, question, expected):
    decision = ask(release, cluster, **question)
    assert list(map(described, decision.findings)) == expected
    for finding in decision.findings:
        assert finding.message
        assert finding.severity == "warning" or (finding.remedy and finding.summary)
        assert "None" not in " ".join([finding.message, finding.remedy, finding.summary, finding.step, *decision.notes])
        for code, subject in re.findall(PRINTED_WAIVER, finding.remedy):
            assert waiver_problem(code, subject) is None


@pytest.mark.parametrize(
    ("code", "subject", "target", "is_kept"),
    [
        ("release-mismatch", "api", "2.0.0", True),
        ("release-mismatch", "web", "2.0.0", False),
        ("migration-incomplete", "schema", "2.0.0", True),
        ("migration-incomplete", "schema", "1.3.0", False),
        ("migration-incomplete", "fill", "1.3.0", False),
        ("migration-skipped", "schema", "2.0.0", False),
    ],
)
def test_waiver_that_lifts_no_finding_is_kept_only_for_the_writer(code, subject, target, is_kept):
    release = replace(bundle(target, migrations=[FILL, BLOCKING]), releases=api(target)["releases"][1:])
    given = waiver(code, target, subject)
    decision = ask(release, at("1.2.0", fill="complete"), settings=in_values(given))
    assert (decision.waivers, len(decision.notes)) == (((given,), 0) if is_kept else ((), 1))


def test_waiver_that_lifts_a_finding_is_kept_with_its_reason():
    decision = ask(bundle("3.0.0"), "1.0.0", settings=in_values(JUMP))
    assert (decision.waivers, decision.findings[0].waiver, decision.notes) == ((JUMP,), "checked", ())


@pytest.mark.parametrize(
    ("cluster", "target", "route"),
    [("1.2.0", "4.0.0", ["2.x", "3.x"]), ("unrecorded", "2.0.0", ["1.x (1.1.0 or later)"]), ("1.2.0", "2.0.0", [])],
)
def test_route_meets_what_the_refusals_skip(cluster, target, route):
    assert list(map(str, ask(bundle(target, policy=SINCE), cluster).route)) == route


@pytest.mark.parametrize(
    ("cluster", "mode", "verdict", "enforced"),
    [
        ("2.0.0", "enforce", "allowed", None),
        ("1.0.0", "enforce", "refused", None),
        (Facts(DENIED), "enforce", "undecided", None),
        ("2.0.0", "warn", "allowed", None),
        ("1.0.0", "warn", "allowed", "refused"),
        (Facts(DENIED), "warn", "allowed", "undecided"),
    ],
)
def test_warn_keeps_the_verdict_that_enforce_would_give(cluster, mode, verdict, enforced):
    decision = ask(bundle("3.0.0"), cluster, mode=mode)
    assert (decision.verdict, decision.would_be and decision.would_be.verdict) == (verdict, enforced)


def test_refusal_that_voids_the_route_leaves_none_under_warn_either():
    release = bundle("3.0.0", policy={"barriers": [{"version": "2.6"}]})
    assert ask(release, "1.0.0", mode="warn").would_be.route == ()


def test_stack_with_no_receipt_is_routed_to_the_line_that_writes_one():
    release = replace(bundle("2.0.0", policy=SINCE), **api("2.0.0", has_stack_version=True))
    assert list(map(str, ask(release, api_unrecorded("1.0.0")).route)) == ["1.x (1.1.0 or later)"]
