"""The rolling method's stage 1: one marker's course, by penalised maximum likelihood.

Time and the marker are standardised, so no unit changes the fit. A weak normal prior on the logs
of the standard deviations and decay rates gives one smooth optimum where the results cannot tell
the two processes and the noise apart, as in any sparse cohort.
"""

from collections.abc import Sequence

import numpy as np

from coxian_core.data.design import refuse_collinear
from coxian_core.errors import InputError
from coxian_core.numerics.optimiser import Objective, minimise
from coxian_core.rolling import kalman
from coxian_core.rolling.course import Course, Series

MOST_KNOTS, RESULTS_PER_KNOT = 6, 40
MOST_RESULTS = 100_000  # a larger cohort's eight variance parameters come from an even sample
BLOCK = 2000  # patients
PRIOR_SPREAD = np.array([1.5, 1.0, 1.5, 1.0, 1.0, 1.0, 1.0, 1.0])
LEAST_NOISE = 1e-4  # of the marker's variance; or repeated values would make the likelihood endless
LOOSE, TIGHT = 0.05, 1e-6  # gains in log-likelihood at which each of the two rounds stops


def fit_course(name: str, series: Series, terms: Sequence[str]) -> tuple[Course, bool]:
    """The course, and whether the optimiser settled."""
    within = np.diff(series.patient) == 0
    gaps, steps = np.diff(series.times)[within], np.diff(series.values)[within]
    _refuse_unfit(name, series, terms, gaps, steps)
    middle, span = float(series.times.mean()), series.times.std()
    centre, size = series.values.mean(), series.values.std()
    times, guess = (series.times - middle) / span, _guess(gaps / span, steps / size)
    count = int(np.clip(len(times) // RESULTS_PER_KNOT, 2, MOST_KNOTS))
    knots = np.unique(np.quantile(series.times, np.linspace(0.005, 0.995, count), method="lower"))
    units = np.append(np.ones(len(knots)), series.x.std(axis=1))
    # A few patients at a time, since the columns of a large cohort would be most of its memory.
    blocks = [series.offsets[k : k + BLOCK + 1] for k in range(0, len(series.offsets) - 1, BLOCK)]

    def columns_of(block: np.ndarray) -> np.ndarray:
        own = slice(block[0], block[-1])
        pieces = [np.interp(series.times[own], knots, one) for one in np.eye(len(knots))]
        design = np.vstack([*pieces, series.x[:, own]]) / units[:, None]
        return np.ascontiguousarray(np.vstack([design, (series.values[own] - centre) / size]))

    offsets, rows = _sample(series)
    sampled = times[rows]

    def regress(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Generalised least squares: the coefficients, their covariance and the residuals."""
        products, theta = np.zeros((len(units) + 1, len(units) + 1)), _theta(point)[0]
        for block in blocks:
            own = times[block[0] : block[-1]]
            white = kalman.whiten(block - block[0], own, columns_of(block), theta)
            products += white @ white.T
        covariance = np.linalg.pinv(products[:-1, :-1], rcond=1e-12, hermitian=True)
        fixed = covariance @ products[:-1, -1]
        mean = np.interp(series.times, knots, fixed[: len(knots)])
        mean += (fixed / units)[len(knots) :] @ series.x
        return fixed, covariance, (series.values - centre) / size - mean

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        theta, jacobian = _theta(point)
        value, scores = kalman.log_likelihood(offsets, sampled, residuals, theta)
        pull = (point - guess) / PRIOR_SPREAD**2
        return pull @ (point - guess) / 2 - value, pull - scores.sum(axis=0) @ jacobian

    point = guess
    for tolerance in (LOOSE, TIGHT):
        residuals = regress(point)[2][rows]
        found = minimise(objective, point, _inverse_curvature(objective, point), tolerance)
        point = found.point
    (fixed, covariance, residuals), theta = regress(point), _theta(point)[0]
    value = kalman.log_likelihood(series.offsets, times, residuals, theta)[0]
    means, effects = np.split(size * fixed / units, [len(knots)])
    errors = (size * np.sqrt(np.diag(covariance)) / units)[len(knots) :]
    theta *= np.append(size**2 / span ** np.array([0, 1, 2, 0, 0, 0]), [1 / span, 1 / span])
    value -= len(times) * np.log(size)
    return Course(
        knots, centre + means, effects, errors, middle, theta, float(value)
    ), found.settled


def _refuse_unfit(
    name: str, series: Series, terms: Sequence[str], gaps: np.ndarray, steps: np.ndarray
) -> None:
    if not gaps.any():
        raise InputError(f"No patient has two results of '{name}'. It needs repeated results.")
    if np.count_nonzero(np.diff(series.offsets)) < 3:
        raise InputError(f"'{name}' needs results from three patients or more.")
    if not steps.any():
        raise InputError(
            f"'{name}' never changes within a patient. Use it as a covariate, not as a marker."
        )
    design = np.vstack([np.ones(len(series.times)), series.times, series.x])
    refuse_collinear(design @ design.T, ["intercept", "time", *terms])


def _sample(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of an even sample of the patients, and a mask of their results."""
    counts, stride = np.diff(series.offsets), 1 + len(series.times) // MOST_RESULTS
    chosen = np.cumsum(counts > 0) % min(stride, 1 + len(counts) // 200) == 0
    return np.append(0, np.cumsum(counts[chosen])), np.repeat(chosen, counts)


def _guess(gaps: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The first point, and the centre of the prior."""
    noise, gap = np.sqrt(np.mean(steps**2) / 2).clip(0.01, 1), min(np.median(gaps[gaps > 0]), 1.0)
    sizes = np.log([0.7, 0.25, 0.35, 0.5 * noise, 0.6 * noise])
    return np.array([sizes[0], 0.0, *sizes[1:], 0.0, np.log(3 / np.sqrt(gap))])


def _inverse_curvature(objective: Objective, point: np.ndarray) -> np.ndarray:
    """Made positive. It spares BFGS most of its steps, as the curvatures span many orders."""
    slope = objective(point)[1]
    hessian = np.array([objective(point + move)[1] - slope for move in 1e-3 * np.eye(8)]) / 1e-3
    strengths, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    return directions / np.abs(strengths).clip(1.0) @ directions.T


def _theta(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the logs of the standard deviations and decay rates, with the artanh of the
    correlation in second place; and its derivatives (8, 8)."""
    powers = np.array([2.0, 0, 2, 2, 2, 2, 1, 1])
    theta, both, correlation = (
        np.exp(powers * point),
        np.exp(point[0] + point[2]),
        np.tanh(point[1]),
    )
    theta[kalman.SHARED] = both * correlation
    jacobian = np.diag(powers * theta)
    jacobian[kalman.SHARED, :3] = (
        both * correlation,
        both * (1 - correlation**2),
        both * correlation,
    )
    theta[kalman.NOISE] += LEAST_NOISE
    return theta, jacobian
