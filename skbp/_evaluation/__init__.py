"""Comparison, tuning, plots and the report."""
