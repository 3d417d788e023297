"""The forward pass: transformers' own blocks in a loop, with a KV cache that requests share."""
