"""Whom the model imagines when it is asked to make up a patient."""
