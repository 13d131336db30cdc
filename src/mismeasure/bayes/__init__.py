"""Model lines to a log density, a sampler and a posterior."""
