"""`summary`: a table of coefficients with their uncertainty."""
