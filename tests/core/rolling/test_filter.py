"""The filter against a dense multivariate normal."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from coxian_core.rolling import kalman
from coxian_core.rolling.course import Course, Series
from coxian_core.rolling.course_fit import fit_course

SEEDS = pytest.mark.parametrize("seed", range(6))


def parts(theta, s, t):
    """The covariances of b0, b1, slow(s) and fast(s) with the results at t."""
    level, shared, slope, slow, fast, _, slow_decay, fast_decay = theta
    apart = np.abs(s - t)
    line = [level + shared * t + 0 * s, shared + slope * t + 0 * s]
    return np.array([*line, slow * np.exp(-slow_decay * apart), fast * np.exp(-fast_decay * apart)])


def dense(theta, times):
    b0, b1, slow, fast = parts(theta, times[:, None], times)
    return b0 + times[:, None] * b1 + slow + fast + theta[5] * np.eye(len(times))


def case(seed):
    """Patients with 0 to 19 results, two of them at one time. A process may be absent."""
    generator = np.random.default_rng(seed)
    theta = generator.uniform(0.2, 1.5, 8)
    theta[1] = generator.uniform(-0.9, 0.9) * np.sqrt(theta[0] * theta[2])
    theta[3:5] *= seed % 3 != np.array([1, 2])
    offsets = np.array([0, 0, 1, 4, 23])
    times = np.concatenate([np.sort(generator.uniform(-2, 3, n)) for n in np.diff(offsets)])
    times[6] = times[5]
    return offsets, times, generator.normal(size=23), theta


@SEEDS
def test_the_likelihood_and_its_gradient(seed):
    offsets, times, values, theta = case(seed)

    def expected(theta):
        rows = np.split(np.arange(23), offsets[2:-1])
        return sum(multivariate_normal.logpdf(values[r], cov=dense(theta, times[r])) for r in rows)

    value, scores = kalman.log_likelihood(offsets, times, values, theta)
    assert value == pytest.approx(expected(theta), rel=1e-10)
    slopes = [(expected(theta + step) - expected(theta - step)) / 2e-6 for step in 1e-6 * np.eye(8)]
    assert scores.sum(axis=0) == pytest.approx(slopes, rel=1e-5, abs=1e-6)


@SEEDS
def test_the_state_uses_only_earlier_results(seed):
    offsets, times, values, theta = case(seed)
    at = np.array([-3.0, times[6], 1.0, 4.0])
    found = kalman.states_at(offsets, times, values, theta, np.full(4, 3), at, at)
    for state, s in zip(found.T, at, strict=True):
        rows = 4 + np.flatnonzero(times[4:] <= s)
        covariance = dense(theta, times[rows])
        expected = parts(theta, s, times[rows]) @ np.linalg.solve(covariance, values[rows])
        surprises = np.linalg.solve(np.linalg.cholesky(covariance), values[rows])
        assert state == pytest.approx([*expected, np.abs(surprises).sum(), len(rows)], abs=1e-9)


@SEEDS
def test_the_smoothed_path(seed):
    _, times, values, theta = case(seed)
    times, values, at = times[4:], values[4:], np.linspace(-3, 5, 9)
    course = Course(np.zeros(1), np.zeros(1), np.empty(0), np.empty(0), 0.0, theta, 0.0)
    mean, variance = course.smoothed(
        Series(np.array([0, 19]), times, values, np.empty((0, 19))), at
    )
    b0, b1, slow, _ = parts(theta, at[:, None], times)
    across = b0 + at[:, None] * b1 + slow
    weights = np.linalg.solve(dense(theta, times), across.T)
    prior = np.diag(dense(theta, at)) - theta[4] - theta[5]
    assert mean == pytest.approx(values @ weights)
    assert variance == pytest.approx(prior - (across.T * weights).sum(axis=0))


def test_a_known_course_is_recovered():
    generator, size = np.random.default_rng(0), 500
    theta, times = np.array([4.0, 0.0, 0.09, 2.0, 1.0, 0.25, 0.5, 12.0]), np.linspace(-5, 5, 160)
    treated = np.repeat(generator.random(size) < 0.5, 160)
    values = generator.multivariate_normal(np.sin(times / 4), dense(theta, times), size).ravel()
    series = Series(
        160 * np.arange(size + 1), np.tile(times, size), values + 3 * treated, treated[None] * 1.0
    )
    course, settled = fit_course("y", series, ["treated"])
    assert settled
    assert np.delete(course.theta, 1) == pytest.approx(np.delete(theta, 1), rel=0.25)
    assert abs(course.effects[0] - 3) < 3 * course.errors[0] < 0.7
