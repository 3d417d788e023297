"""Whether routing helps on a model and task, beside its baselines and a fitted router."""
