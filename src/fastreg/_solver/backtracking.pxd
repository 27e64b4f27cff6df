cdef inline double shortened(double length, double slope, double gain) noexcept nogil:
    """Return the next length of a step that gained too little: the minimum of a parabola.

    `slope` is what the full step would gain if the loss were linear.
    """
    cdef double share = length * slope / (2 * (length * slope - gain)) if slope > 0 else 0.0
    return length * (min(share, 0.5) if share > 0.1 else 0.1)
