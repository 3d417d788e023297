"""One package for each study, and the registry that lists them."""
