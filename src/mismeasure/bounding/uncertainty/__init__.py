"""Sampling error: confidence limits, and the test of a model that the sample breaks."""
