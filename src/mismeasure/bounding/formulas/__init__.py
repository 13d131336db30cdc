"""The bounds of a linear model as formulas, and the inequalities that it puts on the data."""
