"""Results to tables, plots and the HTML report."""
