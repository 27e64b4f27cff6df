"""Grids, paths, folds and model choice; ridge and least squares."""
