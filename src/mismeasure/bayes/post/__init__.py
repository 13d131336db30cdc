"""What is computed from a design and its draws: predictions, queries, latents and checks."""
