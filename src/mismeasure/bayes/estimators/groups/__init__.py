"""The sampler for models with group effects, which needs no gradients and so no compiling."""
