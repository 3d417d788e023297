"""Which latents and words carry an answer, and a gap."""
