"""Prints a verdict, its route and its commands."""
