"""Text to syntax trees, with errors that point at the character. No numerics."""
