"""Steering across a cohort, beside random directions, other latents and an unrelated question."""
