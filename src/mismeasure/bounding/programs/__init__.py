"""Polynomial programs, and the decision diagrams that they hold."""
