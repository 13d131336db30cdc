"""The distributions of a node given its arguments. A family is one class in one file of this package."""
