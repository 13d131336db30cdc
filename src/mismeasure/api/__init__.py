"""The public functions, one module each: a typed request, which loads its engine only when it is run."""
