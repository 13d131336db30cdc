"""From a log density to draws that have passed their diagnostics."""
