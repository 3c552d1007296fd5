"""Stores the receipt, and holds every change to it as a pure function from receipt to receipt."""
