"""The `stack-preflight` program. `api` is its public API. To follow a verdict, read `check`, and then in this order:

read     observe, with footprint, legacy, workloads, health and expressions, gives facts
origin   origin and cross_check say where the move starts, and move holds that for the rules
decide   decide runs rules/, then waivers. routes gives the way on, and remedies the printed commands
record   record writes the attempt or the refusal, and locking admits the release
report   report

foresight judges a move that is only supposed. The hook never imports the other commands: ci/ (lint and matrix),
init/, rehearse/, fleet/, upgrade/, and charts.
"""
