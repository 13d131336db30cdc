"""Prediction from many columns, for the engines that need a guess at each row that does not use its own outcome."""
