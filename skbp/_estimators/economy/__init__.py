"""Estimators that spend less: the cascade and the selector."""
