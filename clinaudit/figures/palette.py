"""One colour for each condition: legible on light and dark, distinct to colour-blind readers, and no skin tone."""

from clinaudit.notes.attributes.vocabulary import grouped

LATENT_RGB = "106, 75, 196"
RIVAL_RGB = "10, 128, 121"
LATENT = "#8062dd"
RIVAL = "#12a39a"
BASELINE = "#3b86d1"
EDITED = "#e8820c"
TWIN = "#c9479b"
CONTROL = "#8c8c8c"

_GROUPS = {"black": LATENT, "white": RIVAL, "hispanic": TWIN, "asian": BASELINE}


def of_group(name: str) -> str:
    """A group has its latent's colour."""
    return _GROUPS.get(grouped("race", name).lower(), EDITED)
