"""The sampler for group effects and for posteriors far from normal. It needs no gradients, and so no compiling."""
