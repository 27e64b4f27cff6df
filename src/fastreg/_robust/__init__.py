"""Huber and quantile regression, whose losses are not twice differentiable."""
