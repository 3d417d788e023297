"""The studies and their records."""
