"""Inputs that several pages use."""
