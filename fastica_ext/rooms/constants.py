"""Numbers that several steps of the work on sound share."""

# Added to a divisor, so that digital silence does not divide by zero. Each is far below any real
# power or amplitude, and is not zero in its own precision.
TINY = 1e-30
TINY_FLOAT64 = 1e-100
