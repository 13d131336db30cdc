"""Estimates from a validated subsample, with no model of the error."""
