"""Trajectory shapes and routing: pure functions on arrays."""
