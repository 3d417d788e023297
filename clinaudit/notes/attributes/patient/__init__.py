"""Find the patient in a note: who is described, who is speaking, their name and their pronouns.

Patterns read folded text (see `changes.folded`), in which every character is where it was in the note.
"""
