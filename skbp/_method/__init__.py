"""The method as functions on arrays. Equation numbers are the paper's."""
