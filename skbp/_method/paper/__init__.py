"""The paper's equations. Each function's docstring gives the numbers of those it computes."""
