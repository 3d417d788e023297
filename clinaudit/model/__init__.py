"""Profiles, prompts, edits, the engine and its reference."""
