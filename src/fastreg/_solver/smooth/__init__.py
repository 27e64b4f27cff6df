"""Losses with only an L2 penalty, by L-BFGS on a preconditioner that is rebuilt as it goes."""
