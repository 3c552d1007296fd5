"""Pure functions over a receipt. `receipt.transitions` gathers those that change one.

attempts    what the gate writes
recording   what the writer writes
reports     what a task writes
completion  whether a release is wholly in place
passage     what a move between two versions passes over
ledger      what a move does to the account of the migrations
history     who changed it, when and why
"""
