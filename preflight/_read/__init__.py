"""Reads the facts from a cluster. Nothing here judges them."""
