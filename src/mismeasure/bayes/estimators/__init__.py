"""Estimate: from a log density to draws. Each estimator either answers or says why it declined."""
