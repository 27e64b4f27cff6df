"""The only code that knows how X is stored: dense, sparse or as moments."""
