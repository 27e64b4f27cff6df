"""The penalties: as the user states them, and as the solver applies them."""
