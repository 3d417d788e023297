"""Saved work: listing it, comparing it, and describing how it was made."""
