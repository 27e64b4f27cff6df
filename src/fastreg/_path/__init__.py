"""Fits a `Model` along a path of alphas, in the user's units. `fit_path` is the way in."""
