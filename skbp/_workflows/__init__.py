"""Whole jobs, from files to results: all that the command line does, for Python users too."""
