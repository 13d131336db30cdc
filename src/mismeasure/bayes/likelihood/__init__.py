"""Bind: a design and a table as a log likelihood, with the latents integrated out."""
