"""From a model to a log density, with its latents integrated out."""
