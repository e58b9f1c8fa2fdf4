"""The kernels' callers: sums of one block, and of a whitened recording."""
