"""Listing, opening and atomically writing files."""
