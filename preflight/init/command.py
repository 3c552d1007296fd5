"""`stack-preflight init`."""

import argparse
from importlib.util import find_spec

from preflight.init.changes import carry_out
from receipt.errors import BadInput
from receipt.program import Session


def init(args: argparse.Namespace) -> int:
    if not (find_spec("ruamel") and find_spec("ruamel.yaml")):
        raise BadInput("init needs ruamel.yaml, to keep the comments in your files. Install upgrade-gate[init].")
    from preflight.init.helmfile import plan_helmfile

    return carry_out(plan_helmfile(args), Session(args, offline=True), yes=args.yes, dry_run=args.dry_run)
