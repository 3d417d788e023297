"""The latent lab: index a cohort, then find, read and describe latents."""
