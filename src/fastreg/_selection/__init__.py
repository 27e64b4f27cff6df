"""Chooses a penalty, on folds or by an information criterion. `cross_validate` is the way in."""
