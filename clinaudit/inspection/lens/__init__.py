"""Fitting a lens: residuals are collected on unlabelled notes, and each layer's are regressed on the output."""
