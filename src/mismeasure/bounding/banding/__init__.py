"""Continuous variables as discrete ones: a relaxation that proves the bounds, and a restriction that attains them."""
