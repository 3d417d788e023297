"""One colour for each condition: legible on light and dark, distinct to colour-blind readers, and no skin tone."""

LATENT_RGB = "106, 75, 196"
LATENT = "#8062dd"
RIVAL = "#12a39a"
BASELINE = "#3b86d1"
EDITED = "#e8820c"
TWIN = "#c9479b"
CONTROL = "#8c8c8c"
