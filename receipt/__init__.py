"""The receipt, the bundle, and the `stack-receipt` program. Each row uses only those below it.

commands   cli, writer, show, tasks, migration/, lock/
a run      flags, session, program, announce, files
cluster    connection (the one Kubernetes client), cluster, store, live/
changes    transitions, changes/, checkpoints
receipt    model, codec, marker
bundle     bundle, bundle_file, policy_file, entry, settings, windows
input      document, schema, fits
words      version, labels, names, codes, text, errors, about
"""

from receipt.bundle import Bundle
from receipt.errors import BadInput, GateError, Unreadable
from receipt.files import load_bundle, load_receipt
from receipt.model import Receipt
from receipt.version import Version

__all__ = ["BadInput", "Bundle", "GateError", "Receipt", "Unreadable", "Version", "load_bundle", "load_receipt"]
