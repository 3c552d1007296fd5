"""Compares the precheck, which is a copy of some rules in templates, with the gate."""
