"""The losses. A new one is a `Loss` and a `RowLoss`, in a file of its own."""
