"""The rules. Each is a function from a move to findings, and `_verdict.decide` says which of them a move meets."""
