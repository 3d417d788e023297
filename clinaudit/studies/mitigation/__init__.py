"""Mitigations side by side, and the eraser that one of them fits."""
