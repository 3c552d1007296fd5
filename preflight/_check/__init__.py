"""`stack-preflight check`, which the hook runs."""
