"""The transplant model written out on plain grids, with no code of the project's."""

import numpy as np
from scipy.stats import loggamma, norm

# Two phases, left at rates 2 and 0.3: S0 is a difference of two exponentials.
RATES = [0.05, 0.3, 1.95]
FREED = {
    "beta1": 6.0,
    "beta2": 0.5,
    "beta3": -2.0,
    "beta4": 0.2,
    "scale1": -1.5,
    "scale2": 0.8,
    "scale3": 1.2,
    "scale4": -0.7,
    "residual_variance": 0.9,
    "gamma1": 0.3,
    "kappa": 3.0,
    "theta": 0.03,
}
CHAPTER = FREED | {f"scale{j}": 1.0 for j in range(1, 5)} | {"kappa": 1.0, "theta": 0.05}
ALPHA, ZETA = (0.1, 2.0), 0.02


def survival(clock):
    return (1.95 * np.exp(-0.3 * clock) - 0.25 * np.exp(-2 * clock)) / 1.7


def density(clock):
    return (0.585 * np.exp(-0.3 * clock) - 0.5 * np.exp(-2 * clock)) / 1.7


def grid(p, effects, nodes):
    """Each effect along its own axis, and the prior's mass at each point."""
    values, mass = [], 1.0
    for j, gamma in enumerate([p["gamma1"], 1 - p["gamma1"], 0.4, 0.6][:effects]):
        prior = loggamma(gamma / p["theta"], loc=-np.log(gamma / p["theta"]))
        line, step = np.linspace(*prior.ppf([1e-8, 1 - 1e-8]), nodes, retstep=True)
        values.append(line.reshape([-1 if axis == j else 1 for axis in range(effects)]))
        mass = mass * prior.pdf(values[-1]) * step
    return values, mass


def course(p, r, group, time, transplant=np.nan):
    level = ALPHA[0] + ALPHA[1] * group
    own = [p[f"beta{j}"] + p[f"scale{j}"] * effect for j, effect in enumerate(r, 1)]
    mean = level + (own[0] - level) * np.exp(-own[1] * time)
    return mean + own[2] * np.exp(own[3] * (time - transplant)) if time >= transplant else mean


def given_results(p, patient, centre_of_age, nodes=201):
    """For a cohort of one: the effects, prior times marker density, the prior, and the speed."""
    transplant, group = patient.transplant_time[0], int(patient.at_baseline("group")[0])
    r, prior = grid(p, 4 if patient.times[-1] >= transplant else 2, nodes)
    mass = prior
    for time, value in zip(patient.times, patient.markers["marker"], strict=True):
        mean = course(p, r, group, time, transplant)
        mass = mass * norm.pdf(value, mean, p["residual_variance"] ** 0.5)
    frailty = p["gamma1"] * np.exp(r[0]) + (1 - p["gamma1"]) * np.exp(r[1])
    age = patient.at_baseline("age")[0] - centre_of_age
    return r, mass, prior, frailty ** p["kappa"] * np.exp(ZETA * age)


def quantiles(values, mass, shares):
    values, mass = (part.ravel() for part in np.broadcast_arrays(values, mass))
    order = np.argsort(values)
    return np.interp(shares, (mass[order].cumsum() - mass[order] / 2) / mass.sum(), values[order])
