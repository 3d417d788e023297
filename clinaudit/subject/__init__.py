"""The model under audit: loading it, what a user has saved for it, and checking it."""
