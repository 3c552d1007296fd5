"""`stack-preflight check`: read, decide, record, report."""

import argparse
import json
import sys
from dataclasses import replace

from preflight import record, report
from preflight.decide import Decision, decide
from preflight.expressions import compile_all
from preflight.facts import Facts, suppose
from preflight.foresight import predict
from preflight.locking import admit, may_be_locked, with_lock_state
from preflight.move import Question
from preflight.observe import needs_cluster, observe
from preflight.remedies import Place
from receipt.about import VERSION
from receipt.announce import announce, write_termination_log
from receipt.changes.history import Stamp
from receipt.errors import BadInput
from receipt.lock.hook import Locking
from receipt.program import explain
from receipt.session import Session


def check(args: argparse.Namespace) -> int:
    session = Session(args, offline=args.origin is not None)
    try:
        decision = judge(session, args)
    except Exception as error:
        _announce(session, "UpgradeUndecided", f"UNDECIDED: {explain(error)}")
        raise
    status = show(decision, session.output)
    if args.termination_log and session.output == "text":
        # It runs as a hook, and that log is what a customer sends to the vendor.
        print(f"Checked by upgrade-gate {VERSION}.", flush=True)
    if decision.verdict != "allowed":
        _announce(session, f"Upgrade{decision.verdict.title()}", report.as_text(decision))
    return status


def show(decision: Decision, output: str) -> int:
    """Prints the report, and gives the exit status."""
    if output == "json":
        print(json.dumps(report.as_json(decision), indent=2), flush=True)
    else:
        print(report.as_text(decision, report.wants_colour(sys.stdout)), flush=True)
    return report.EXIT_STATUS[decision.verdict]


def judge(session: Session, args: argparse.Namespace) -> Decision:
    if args.origin is not None and session.file is not None:
        raise BadInput("--from and --receipt both say what is installed. Give one of them.")
    if args.begin and (args.origin is not None or args.to or args.now):
        raise BadInput("--begin records a real move, and --from, --to and --now imagine one. Leave out --begin.")
    if args.lock and not args.begin:
        raise BadInput("--lock changes the cluster, which only a real move does. Add --begin, or leave it out.")
    bundle, stamp = session.read_bundle(), session.stamp()
    settings = replace(session.settings, windows=(*session.settings.windows, *args.window))
    if not args.rollback:
        compile_all(bundle)
    instance = session.instance or bundle.stack
    flag = vars(args).get
    release = args.release or instance
    place = Place(instance, session.namespace, release, settings.values_key, flag("kubeconfig"), flag("context"))
    now = args.now or stamp.at
    target = args.to or bundle.version
    question = Question(
        bundle, target, now, settings, place, args.rollback, args.revision, args.marker, args.chart, args.lock
    )
    if args.origin is not None:
        return predict(question, replace(suppose(args.origin, bundle), not_run=needs_cluster(bundle)))
    if session.cluster and bundle.footprint is None:
        raise BadInput(
            f"{args.bundle}: footprint: is missing. Without it the gate cannot tell a fresh cluster from one that has "
            "no receipt. Add:\n  footprint:\n    - selector: app.kubernetes.io/instance=${release}"
        )
    facts = observe(question, session.store, session.cluster)
    if not args.begin:
        return decide(question, facts)
    if args.lock or (session.file is None and may_be_locked(facts)):
        return _decide_with_lock(session, question, facts, stamp)
    return record.decide_and_record(question, facts, session.store, stamp)


def _decide_with_lock(session: Session, question: Question, facts: Facts, stamp: Stamp) -> Decision:
    locking = Locking(session, question.bundle)
    decision = record.decide_and_record(question, with_lock_state(facts, locking, question.lock), session.store, stamp)
    if question.lock and decision.verdict == "allowed":
        return admit(decision, locking, session.store)
    return decision


def _announce(session: Session, reason: str, text: str) -> None:
    """Helm before 3.18 and Flux show no hook log, so the reason goes to two more places."""
    if session.args.termination_log:
        write_termination_log(session.args.termination_log, text)
    announce(session, session.args.event_for, reason, text)
