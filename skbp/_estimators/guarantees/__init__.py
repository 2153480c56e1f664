"""Estimators with a guarantee: answer sets and abstention."""
