"""Vector kernels, threads and the interrupt check."""
