"""The `stack-preflight` program. `api` is its API.

_check     the command that the hook runs: read, decide, record, report
_read      reads the facts from a cluster
_verdict   goes from the facts to a verdict. Its docstring gives the order in which to read it
_rules     one small function for each finding
_report    prints a verdict, its route and its commands

The hook never imports the other commands: _ci (lint and matrix), _init, _fleet, _rehearse, _upgrade, and their _helm.
"""

import receipt  # noqa: F401  It lets the modules of 0.1.0 import.
