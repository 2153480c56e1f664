"""Evaluation tools' runs, and their logs of scores. Logs of replies are read in ``written``."""
