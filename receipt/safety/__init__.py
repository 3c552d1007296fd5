"""Says whether a move between two versions is safe. The gate, the writer and the lock all ask here.

baseline   what a move starts from
move       what a rule is given, and the finding that it gives back
rules      the rules on versions and migrations
ranges     the ranges of releases that a move must not jump
route      the shortest way through those
tasks      what became of a migration's task, and what to do about it
codes      the findings that a waiver can lift
commands   the commands in a remedy
"""
