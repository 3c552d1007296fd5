"""Reads bundles, receipts and settings as people save them, and checks them."""
