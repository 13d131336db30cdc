"""Checks of a fitted model: score tests of what it leaves out, and its reliance on priors."""
