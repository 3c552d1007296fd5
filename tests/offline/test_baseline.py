"""Each case of a Baseline, and each way into it."""

from dataclasses import replace
from datetime import timedelta

import pytest

from preflight.facts import Facts, Present
from preflight.reconcile import reconcile
from preflight.request import Request
from receipt.changes.completion import Sighting
from receipt.errors import Unreadable
from receipt.marker import Marker, Precheck
from receipt.model import Attempt, Declared, Event, Installed, Pinned, Receipt
from receipt.safety.baseline import Drifted, Fresh, Known, MarkerMissing, Undetermined, Unversioned
from receipt.settings import Adoption, Settings
from tests.world import A_WORKLOAD, NOW, V, at, bundle

BUNDLE = bundle(
    "5.0.0",
    policy={
        "receiptsSince": "1.1.0",
        "stops": [{"version": "2.3"}],
        "barriers": [{"version": "2.6"}],
        "blocked": [{"version": "2.1.1"}],
    },
    migrations=[{"id": "fill", "introducedIn": "4.2.0", "requiredBefore": "4.4.0"}],
)
MARKER = "acme-upgrade-marker"
DENIED = Unreadable("forbidden")
EARLIER, LATER = NOW - timedelta(hours=1), NOW + timedelta(hours=1)


def release(version, **fields):
    return Installed(version=V(version), digest="digest", marker=MARKER, **fields)


def marked(version, attempt=None, **states):
    """The receipt of a release that has a marker."""
    return replace(at(version, attempt, **states), digest="digest", installed=release(version))


def moving(lowest, highest, **fields):
    return Attempt(**{"lowest": lowest and V(lowest), "highest": V(highest), "to": V(highest)} | fields)


def running(receipt=None, marker=None, legacy=(), **more):
    """A cluster with workloads. `marker` may be only a version."""
    applied = Marker(V(marker)) if isinstance(marker, str) else marker
    facts = Facts(receipt, A_WORKLOAD, marker=applied, marker_name=MARKER, looked_for=("x",))
    return replace(facts, legacy=legacy if legacy is DENIED else tuple(map(V, legacy)), **more)


def empty(receipt=None, marker=None, **more):
    return running(receipt, marker, **{"present": None} | more)


def prechecked(version, lowest, highest, after="none", stack="acme"):
    precheck = Precheck(stack, after, lowest and V(lowest), highest and V(highest), bool(highest and not lowest))
    return Marker(V(version), downgrade="never", precheck=precheck)


def recorded_now(version):
    return replace(at(version), history=(Event(id="1", at=NOW, by="writer", action="applied", version=V(version)),))


def row(claim, facts, case, span, to="2.2.0", adopt=None, bundle=BUNDLE, **details):
    """`span` is "LOWEST..HIGHEST", with no version for an unknown end. `adopt` is a version and its target."""
    settings = Settings(adopt=adopt and Adoption(version=V(adopt[0]), to=V(adopt[1]), reason="seen"))
    return pytest.param(Request(bundle, V(to), NOW, settings=settings), facts, case, span, details, id=claim)


FIRST_INSTALL = Receipt(attempt=moving("2.0.0", "2.0.0", fresh=True, marked=V("2.0.0")))
# The writer has run, and found something that has ended since.
DONE = marked("2.0.0", moving("2.0.0", "2.1.0", brings=release("2.1.0"), lagging={"task": "is running"}))
DONE_UNMARKED = replace(DONE, attempt=replace(DONE.attempt, brings=replace(release("2.1.0"), marker=None)))
WITH_MEMBER = replace(release("2.1.0"), marker=None, members={"shop/api": Pinned(chart="api", version=V("2.1.0"))})
FILLED = replace(marked("4.4.0", fill="complete"), declared={"fill": Declared(introduced_in=V("4.2.0"))})
GOING_BACK = marked("2.2.0", moving("2.1.0", "2.2.0", to=V("2.1.0"), started_at=NOW))
FINISHED = prechecked("2.1.0", "2.0.0", "2.0.0")
ADOPT = ("2.0.0", "2.2.0")
LENIENT = replace(marked("2.2.0"), installed=release("2.2.0", downgrade="within-major"))
STRICT = bundle("5.0.0", policy={"downgrade": "never"})

# fmt: off
ROWS = [
    row("nothing at all is a fresh install", empty(), Fresh, "..", source="fresh", has_run=False, unreadable=()),
    row("a receipt with only reports is no installation", empty(Receipt()), Fresh, ".."),
    row("a first install that left nothing counts for nothing", empty(FIRST_INSTALL), Fresh, "..", attempt=None),

    row("a receipt gives its version", running(at("2.0.0")), Known, "2.0.0..2.0.0",
        source="receipt", installed=V("2.0.0"), has_run=True, orphans=None, last_applied=None, unreadable=()),
    row("a supposed receipt is given", Facts(at("2.0.0"), supposed=True), Known, "2.0.0..2.0.0", source="given"),
    row("a marker that agrees adds its policy", running(marked("2.0.0"), Marker(V("2.0.0"), downgrade="never")),
        Known, "2.0.0..2.0.0", last_applied=V("2.0.0"), downgrade="never"),
    row("an open attempt widens the span", running(at("2.0.0", moving("2.0.0", "2.2.0"))), Known, "2.0.0..2.2.0"),
    *(
        row(f"a marker at {version} is within the attempt", running(at("2.0.0", moving("2.0.0", "2.2.0")), version),
            Known, "2.0.0..2.2.0", last_applied=V(version))
        for version in ("2.0.0", "2.1.0", "2.2.0")
    ),
    row("an attempt that is done is closed", running(DONE, "2.1.0"), Known, "2.1.0..2.1.0", attempt=None),
    row("an attempt that brings no marker is closed without one", running(DONE_UNMARKED), Known, "2.1.0..2.1.0"),
    row("an attempt whose members are in place is closed",
        running(at("2.0.0", moving("2.0.0", "2.1.0", brings=WITH_MEMBER)),
                members={"shop/api": (Sighting("a workload", "api", V("2.1.0")),)}), Known, "2.1.0..2.1.0"),
    row("an attempt stays open while the marker is the old one", running(DONE, "2.0.0"), Known, "2.0.0..2.1.0"),
    row("an attempt stays open while its marker is absent", empty(DONE), Known, "2.0.0..2.1.0"),
    row("an attempt stays open while the marker is unreadable", running(DONE, DENIED), Known, "2.0.0..2.1.0",
        unreadable=(("marker", DENIED),)),
    row("a receipt outlives an uninstall", empty(marked("2.0.0")), Known, "2.0.0..2.0.0", orphans=()),
    row("volume claims need no marker", empty(marked("2.0.0"), present=Present("a claim")), Known, "2.0.0..2.0.0",
        orphans=None),
    row("a marker shows that there was no uninstall", empty(marked("2.0.0"), "2.0.0"), Known, "2.0.0..2.0.0",
        orphans=None),
    row("a marker that nobody sought is not missed", running(marked("2.0.0"), marker_name=None),
        Known, "2.0.0..2.0.0"),
    row("a marker from before the record is a leftover", running(recorded_now("2.0.0"), Marker(V("4.0.0"), EARLIER)),
        Known, "2.0.0..2.0.0", last_applied=None),
    row("a receipt outranks an adoption", running(at("1.2.0")), Known, "1.2.0..1.2.0", adopt=ADOPT, source="receipt"),
    row("a receipt outranks the legacy marker", running(at("2.0.0"), legacy=["1.0.0"]), Known, "2.0.0..2.0.0"),
    row("a receipt needs no legacy marker", running(at("2.0.0"), legacy=DENIED), Known, "2.0.0..2.0.0", unreadable=()),
    row("a receipt does not hide an unreadable footprint", empty(at("2.0.0"), present=DENIED), Known, "2.0.0..2.0.0",
        unreadable=(("footprint", DENIED),)),
    row("a legacy marker that agrees stands in for a lost marker", running(marked("2.0.0"), legacy=["2.0.0"]),
        Known, "2.0.0..2.0.0"),
    row("an adoption gives its version", running(), Known, "2.0.0..2.0.0", adopt=ADOPT,
        source="adoption", contradiction=None, receipt=Receipt()),
    row("an adoption holds for a hop on its way", running(), Known, "2.0.0..2.0.0", adopt=("2.0.0", "3.0.0")),
    row("an adoption holds for applying its version again", running(), Known, "2.2.0..2.2.0", adopt=("2.2.0", "3.0.0")),
    row("an adoption holds for its own move back", running(), Known, "2.3.0..2.3.0", adopt=("2.3.0", "2.2.0")),
    row("an adoption says that more than a first install has run", running(FIRST_INSTALL), Known, "2.0.0..2.0.0",
        adopt=ADOPT, has_run=True),
    row("a marker bears out an adoption", running(None, "2.0.0"), Known, "2.0.0..2.0.0", adopt=ADOPT,
        contradiction=None),
    row("a marker contradicts an adoption", running(None, "2.1.0"), Known, "2.0.0..2.0.0", adopt=ADOPT,
        contradiction=("marker", V("2.1.0"))),
    row("a legacy marker contradicts an adoption", running(legacy=["1.0.0", "1.1.0"]), Known, "2.0.0..2.0.0",
        adopt=ADOPT, contradiction=("legacy marker", V("1.0.0"))),
    row("an adoption may lie between legacy versions", running(legacy=["1.0.0", "2.1.0"]), Known, "2.0.0..2.0.0",
        adopt=ADOPT, contradiction=None),
    row("what an attempt wrote contradicts no adoption",
        running(Receipt(attempt=moving(None, "2.2.0")), legacy=["2.1.0", "2.2.0"]), Known, "2.0.0..2.2.0",
        adopt=ADOPT, contradiction=None),
    row("an attempt excuses only its own marker", running(Receipt(attempt=moving(None, "2.2.0")), "2.1.0"),
        Known, "2.0.0..2.2.0", adopt=ADOPT, contradiction=("marker", V("2.1.0"))),
    row("an adoption stands in for an unreadable legacy marker", running(legacy=DENIED), Known, "2.0.0..2.0.0",
        adopt=ADOPT, unreadable=()),
    row("the legacy marker gives its version", running(legacy=["1.0.0"]), Known, "1.0.0..1.0.0",
        source="legacy-marker", installed=V("1.0.0"), receipt=Receipt()),
    row("all the versions of a legacy marker count", running(legacy=["1.2.0", "1.0.0"]), Known, "1.0.0..1.2.0",
        installed=V("1.0.0")),
    row("a legacy marker needs no footprint", empty(legacy=["1.0.0"]), Known, "1.0.0..1.0.0", orphans=None),
    row("an attempt remembers what the legacy marker said",
        running(Receipt(attempt=moving("1.0.0", "2.0.0")), legacy=["2.0.0"]), Known, "1.0.0..2.0.0", source="attempt"),
    row("the legacy marker widens an attempt",
        running(Receipt(attempt=moving("1.2.0", "2.0.0")), legacy=["1.0.0", "2.1.0"]), Known, "1.0.0..2.1.0"),
    row("the legacy marker does not narrow an attempt",
        running(Receipt(attempt=moving("1.0.0", "2.0.0")), legacy=["1.0.0"]), Known, "1.0.0..2.0.0"),
    row("an attempt on an old cluster needs no footprint", empty(Receipt(attempt=moving("1.0.0", "2.0.0"))),
        Known, "1.0.0..2.0.0", has_run=True),
    row("a first install that left a claim is retried", empty(FIRST_INSTALL, present=Present("a claim")),
        Known, "2.0.0..2.0.0", source="attempt", has_run=False),
    row("a first install that left its marker is retried", empty(FIRST_INSTALL, "2.0.0"), Known, "2.0.0..2.0.0"),
    row("a legacy marker outranks a first install that left no marker", running(FIRST_INSTALL, legacy=["1.0.0"]),
        Known, "1.0.0..1.0.0", receipt=FIRST_INSTALL),
    row("a move that the precheck saw finish is recorded", running(None, FINISHED, finished=FINISHED),
        Known, "2.1.0..2.1.0"),
    row("a move that the precheck only began is an attempt", running(None, FINISHED), Known, "2.0.0..2.1.0"),
    row("the precheck's version outlives an uninstall", empty(finished=FINISHED), Known, "2.1.0..2.1.0",
        last_applied=None, downgrade="never", orphans=("acme-upgrade-finished",)),
    row("a receipt that changed since outranks the precheck", empty(at("2.2.0"), finished=FINISHED),
        Known, "2.2.0..2.2.0", downgrade=None),

    row("a safe move up counts from both ends", running(marked("2.0.0"), "2.1.0"), Drifted, "2.0.0..2.1.0",
        source="receipt", installed=V("2.0.0"), unchecked=V("2.1.0"), violations=(), is_undone=False,
        may_return_to_recorded=False),
    row("a safe move back counts from both ends", running(marked("2.2.0"), "2.1.0"), Drifted, "2.1.0..2.2.0",
        unchecked=V("2.1.0"), violations=(), may_return_to_recorded=True, is_undone=False),
    row("a skipped major leaves only what was applied", running(marked("0.9.0"), "2.0.0"), Drifted, "2.0.0..2.0.0",
        violations=("skips major 1",), may_return_to_recorded=False),
    row("a stop inside an unchecked move makes it unsafe", running(marked("2.2.0"), "2.4.0"), Drifted, "2.4.0..2.4.0",
        violations=("skips the required stop 2.3",), is_undone=False),
    row("an unchecked move onto a stop is safe", running(marked("2.2.0"), "2.3.0"), Drifted, "2.2.0..2.3.0",
        violations=()),
    row("a barrier inside an unchecked move makes it unsafe", running(marked("2.5.0"), "2.6.0"),
        Drifted, "2.6.0..2.6.0", violations=("needs manual work to take acme to 2.6",)),
    row("an unchecked move beyond a barrier is safe", running(marked("2.6.0"), "2.7.0"), Drifted, "2.6.0..2.7.0",
        violations=()),
    row("a blocked release does not make an unchecked move unsafe", running(marked("2.0.0"), "2.1.1"),
        Drifted, "2.0.0..2.1.1", violations=()),
    row("an unfinished migration makes an unchecked move unsafe", running(marked("4.2.0"), "4.4.0"),
        Drifted, "4.4.0..4.4.0", violations=("needs the migration fill",)),
    row("an unchecked downgrade is unsafe", running(marked("2.0.0"), "1.2.0"), Drifted, "1.2.0..1.2.0",
        violations=("goes back too far",), may_return_to_recorded=True, is_undone=False),
    row("the recorded release undoes an unchecked downgrade", running(marked("2.0.0"), "1.2.0"),
        Drifted, "1.2.0..2.0.0", to="2.0.0", is_undone=True),
    row("the recorded release does not undo an unsafe jump up", running(marked("2.2.0"), "2.4.0"),
        Drifted, "2.4.0..2.4.0", to="2.2.0", is_undone=False),
    row("going below a safe move up undoes it", running(marked("2.0.0"), "2.1.0"), Drifted, "2.0.0..2.1.0",
        to="2.0.0", is_undone=True),
    row("staying on a safe move up does not undo it", running(marked("2.0.0"), "2.1.0"), Drifted, "2.0.0..2.1.0",
        to="2.1.0", is_undone=False),
    row("going below a safe move back does not undo it", running(marked("2.2.0"), "2.1.0"), Drifted, "2.1.0..2.2.0",
        to="2.0.0", is_undone=False),
    row("a later bundle does not say how far back a move could go", running(LENIENT, "2.1.0"), Drifted, "2.1.0..2.2.0",
        bundle=STRICT, violations=()),
    row("it does where the receipt is silent", running(marked("2.2.0"), "2.1.0"), Drifted, "2.1.0..2.1.0",
        to="2.3.0", bundle=STRICT, violations=("goes back too far",)),
    row("the release that was applied has its say", running(LENIENT, Marker(V("2.1.0"), downgrade="never")),
        Drifted, "2.1.0..2.1.0", to="2.3.0", violations=("goes back too far",)),
    row("there is no unasked return over a major", running(marked("2.0.0"), "0.9.0"), Drifted, "0.9.0..0.9.0",
        to="2.0.0", may_return_to_recorded=False, skipped_on_return=(("major-skipped", None),), is_undone=False),
    row("nor over a barrier", running(marked("2.7.0"), "2.5.0"), Drifted, "2.5.0..2.7.0",
        may_return_to_recorded=False, skipped_on_return=(("barrier-crossed", "2.6"),)),
    row("there is no return across a migration that was undone", running(FILLED, "4.1.0"), Drifted, "4.1.0..4.4.0",
        may_return_to_recorded=False, skipped_on_return=()),
    row("there is no return across a migration that never ran", running(marked("4.4.0"), "4.2.0"),
        Drifted, "4.2.0..4.4.0", may_return_to_recorded=False),
    row("there is a return across a migration that still holds", running(FILLED, "4.2.0"), Drifted, "4.2.0..4.4.0",
        may_return_to_recorded=True),
    row("a move from before the attempt began at the record", running(GOING_BACK, Marker(V("2.3.0"), EARLIER)),
        Drifted, "2.1.0..2.3.0", violations=()),
    *(
        row(f"a marker written {when} is judged from {start}",
            running(marked("2.3.0", moving("2.2.0", "2.3.0", started_at=NOW)), Marker(V("2.4.0"), time)), Drifted, span)
        for when, time, start, span in [
            ("before the attempt", EARLIER, "the record", "2.2.0..2.4.0"),
            ("with the attempt", NOW, "its lowest", "2.4.0..2.4.0"),
            ("after the attempt", LATER, "its lowest", "2.4.0..2.4.0"),
            ("at no known time", None, "its lowest", "2.4.0..2.4.0"),
        ]
    ),
    row("a marker can leave the span of a first install", running(FIRST_INSTALL, "2.1.0"), Drifted, "2.0.0..2.1.0",
        source="attempt", may_return_to_recorded=False),
    row("a marker from after the record is no leftover", running(recorded_now("2.0.0"), Marker(V("2.1.0"), LATER)),
        Drifted, "2.0.0..2.1.0"),
    row("the legacy marker says which old release was applied", running(marked("2.0.0"), legacy=["1.0.0"]),
        Drifted, "1.0.0..1.0.0", unchecked=V("1.0.0"), last_applied=None),
    row("of several legacy versions the one outside is unchecked", running(marked("2.0.0"), legacy=["2.0.0", "2.1.0"]),
        Drifted, "2.0.0..2.1.0", unchecked=V("2.1.0")),
    row("so is one that lies below", running(marked("2.0.0"), legacy=["1.0.0", "2.0.0"]), Drifted, "1.0.0..2.0.0",
        unchecked=V("1.0.0"), violations=("goes back too far",)),

    row("workloads without the recorded marker are in doubt", running(marked("2.0.0")), MarkerMissing, "2.0.0..2.0.0",
        source="receipt", installed=V("2.0.0"), legacy_error=None),
    row("an attempt between marked releases needs a marker too",
        running(marked("2.0.0", moving("2.0.0", "2.1.0", marked=V("2.1.0")))), MarkerMissing, "2.0.0..2.1.0"),
    row("an unreadable legacy marker leaves the doubt", running(marked("2.0.0"), legacy=DENIED),
        MarkerMissing, "2.0.0..2.0.0", legacy_error=DENIED),

    row("a footprint alone has no version", running(), Unversioned, "..",
        source="unrecorded", found="a workload", lone_marker=None, adoption_for=None, has_run=True),
    row("a marker is no receipt", running(None, "2.0.0"), Unversioned, "..2.0.0", last_applied=V("2.0.0")),
    row("a marker outranks the legacy marker", running(None, "2.0.0", ["2.0.0"]), Unversioned, "..2.0.0"),
    row("a marker alone is no fresh install", empty(None, "2.0.0"), Unversioned, "..2.0.0",
        lone_marker=MARKER, found="an existing installation"),
    row("an adoption for another target proves an installation", empty(), Unversioned, "..", adopt=("1.0.0", "1.2.0"),
        source="unrecorded", adoption_for=V("1.2.0")),
    row("an adoption for a move up holds for no move back", running(), Unversioned, "..", adopt=("2.3.0", "3.0.0")),
    row("an attempt from an unknown version stays unknown", running(Receipt(attempt=moving(None, "1.2.0"))),
        Unversioned, "..1.2.0", source="attempt"),
    row("a legacy marker does not date such an attempt",
        running(Receipt(attempt=moving(None, "1.2.0")), legacy=["1.3.0"]), Unversioned, "..1.3.0"),
    row("a lower marker does not narrow such an attempt", running(Receipt(attempt=moving(None, "1.2.0")), "1.1.0"),
        Unversioned, "..1.2.0"),
    row("workloads with no marker are not those of a first install", running(FIRST_INSTALL), Unversioned, "..",
        attempt=None, receipt=FIRST_INSTALL),
    row("workloads with no marker are not the precheck's", running(finished=FINISHED), Unversioned, ".."),
    row("another stack's precheck says nothing", running(None, prechecked("2.1.0", "2.0.0", "2.0.0", stack="other")),
        Unversioned, "..2.1.0"),
    row("a precheck that began on an unknown version leaves it so", running(None, prechecked("1.2.0", None, "1.2.0")),
        Unversioned, "..1.2.0"),

    row("an unreadable receipt hides all else", running(DENIED, "2.0.0"), Undetermined, "..", adopt=ADOPT,
        source="unknown", unreadable=(("receipt", DENIED),), has_run=False),
    row("an unreadable marker is not an absent one", empty(None, DENIED), Undetermined, "..",
        source="unknown", unreadable=(("marker", DENIED),)),
    row("an unreadable legacy marker is not an absent one", running(legacy=DENIED), Undetermined, "..",
        source="unknown", unreadable=(("legacy marker", DENIED),)),
    row("an unreadable footprint is not an absent one", empty(present=DENIED), Undetermined, "..",
        source="unknown", unreadable=(("footprint", DENIED),)),
    row("an attempt does not stand in for an unreadable legacy marker",
        running(FIRST_INSTALL, legacy=DENIED), Undetermined, ".."),
]
# fmt: on


@pytest.mark.parametrize(("question", "facts", "case", "span", "details"), ROWS)
def test_baseline(question, facts, case, span, details):
    baseline = reconcile(question, facts)
    assert (type(baseline), f"{baseline.lowest or ''}..{baseline.highest or ''}") == (case, span)
    assert {name: getattr(baseline, name) for name in details} == details
    assert isinstance(baseline.receipt, Receipt)
