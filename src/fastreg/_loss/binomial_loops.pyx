"""The loops of the binomial loss, on both sides of NumPy's exponential and logarithm."""


def write_log_odds(
    const double[:, ::1] predictors, const double[::1] signs, const double[::1] weights,
    double largest, double[:, ::1] out,
):
    """Write the log odds against each row's own class, capped. Return the mean loss cut off so."""
    cdef double excess = 0.0
    for i in range(signs.shape[0]):
        out[0, i] = -predictors[0, i] * signs[i]
        if out[0, i] > largest:
            excess += weights[i] * (out[0, i] - largest)
            out[0, i] = largest
    return excess


def finish_binomial(
    double[:, ::1] odds, double[:, ::1] losses, const double[::1] signs, const double[::1] weights
):
    """Turn the odds into residuals, and the losses into curvatures. Return the mean loss."""
    cdef double loss = 0.0, right, wrong
    for i in range(signs.shape[0]):
        right = 1 / (1 + odds[0, i])
        wrong = odds[0, i] * right
        loss += weights[i] * losses[0, i]
        odds[0, i] = wrong * signs[i]
        losses[0, i] = wrong * right
    return loss
