"""SAE dictionaries: loading, training and choosing latents."""
