"""Bounds given covariates that are too fine for strata, by cross-fitted duals (Ji, Lei and Spector)."""
