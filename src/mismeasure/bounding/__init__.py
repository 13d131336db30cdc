"""Graph, assumptions and query to a program, a solver and bounds."""
