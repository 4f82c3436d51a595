"""The distribution, against algebra, 80-digit arithmetic and the paper's estimates."""

import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats
from support.algebra import generator_of

from coxian_core import Coxian, InputError, paper
from coxian_core.curves import clock_curves
from coxian_core.orders import canonical, equivalent_orders
from coxian_core.phase_type.following import follow_clocks


def exactly(expected, rel=1e-11):
    return pytest.approx(expected, rel=rel, abs=0)


def random_coxian(seed):
    """Rates up to a million apart, with some zero and some equal."""
    generator = np.random.default_rng(seed)
    phases = generator.integers(1, 7)
    rates = generator.choice(10 ** generator.uniform(-3, 3, 4), 2 * phases - 1)
    rates[:phases] *= generator.random(phases) < 0.7
    return Coxian.from_rates(rates)


def test_two_phases_match_a_calculation_by_hand():
    # Phases are left at rates 2 and 3: S(t) = 2 exp(-2t) - exp(-3t) when only the second is fatal
    # for half of those who leave the first.
    coxian, time = Coxian([1.0, 3.0], [1.0]), math.log(2)
    assert coxian.survival([0.0, time]) == exactly([1.0, 3 / 8])
    assert coxian.density(time) == exactly(4 / 4 - 3 / 8)
    assert coxian.phase_probabilities(time) == exactly([2 / 3, 1 / 3])
    assert coxian.exit_probabilities == exactly([0.5, 0.5])
    assert coxian.mean == exactly(2 / 2 - 1 / 3)
    assert coxian.restricted_mean(time) == exactly(3 / 4 - 7 / 24)


def test_equal_rates_give_the_gamma_distribution():
    erlang, gamma = Coxian([0, 0, 0, 2.0], [2.0, 2.0, 2.0]), stats.gamma(4, scale=0.5)
    times = np.array([1e-9, 1e-3, 1.0, 30.0, 300.0])
    assert erlang.cumulative_hazard(times) == exactly(-gamma.logsf(times))
    assert erlang.density(times) == exactly(gamma.pdf(times))
    assert erlang.quantile([1e-12, 0.5, 0.999]) == exactly(gamma.ppf([1e-12, 0.5, 0.999]))


def test_the_far_tail_keeps_its_hazard_after_survival_underflows():
    erlang, time = Coxian([0, 1.0], [1.0]), 1e6  # S = (1 + t) exp(-t)
    assert erlang.survival(time) == 0
    assert erlang.cumulative_hazard(time) == exactly(time - math.log1p(time))
    assert erlang.hazard(time) == exactly(time / (1 + time))


def test_a_plateau_has_no_mean_and_may_have_no_median():
    cured = Coxian([1.0, 0.0], [3.0])
    assert cured.plateau == exactly(0.75)
    assert cured.survival(1e9) == exactly(0.75)
    assert cured.mean == cured.quantile(0.5) == math.inf
    assert cured.quantile(0.125) == exactly(math.log(2) / 4)


def test_phases_that_nobody_reaches_change_nothing():
    coxian = Coxian([2.0, 0.0, 1e-9], [0.0, 5.0])
    assert coxian.cumulative_hazard(1e4) == exactly(2e4)
    assert (coxian.limiting_hazard, coxian.mean, coxian.plateau) == (2.0, 0.5, 0.0)


def test_the_hazard_tends_to_the_smallest_total_rate_and_not_the_last():
    assert Coxian([0.01, 5.0], [0.02]).hazard(1e3) == exactly(0.03)


@pytest.mark.parametrize("seed", range(12))
def test_awkward_rates_match_80_digit_arithmetic(seed):
    coxian = random_coxian(seed)
    with mpmath.workdps(80):
        generator = mpmath.matrix(np.diag(coxian.progression_rates, 1).tolist())
        for k in range(coxian.phases):  # summed here, since a rounded total rate leaks mass
            generator[k, k] = -sum(generator[k, :]) - coxian.exit_rates[k]
        for time in (1e-5, 0.7, 90.0):
            states = mpmath.expm(generator * time)[0, :]
            alive = sum(states)
            dying = sum(s * rate for s, rate in zip(states, coxian.exit_rates, strict=True))
            expected = float(-mpmath.log(alive)), float(dying / alive)
            found = coxian.cumulative_hazard(time), coxian.hazard(time)
            assert found == pytest.approx(expected, rel=1e-10, abs=1e-70)


@pytest.mark.parametrize("seed", range(30))
def test_survival_never_rises_and_the_density_is_its_slope(seed):
    coxian, times = random_coxian(seed), np.geomspace(1e-6, 1e5, 300)
    survival = coxian.survival(times)
    assert (np.diff(survival) <= 1e-13 * survival[1:]).all()
    step = 1e-4 * times
    slope = (coxian.survival(times - step) - coxian.survival(times + step)) / (2 * step)
    assert coxian.density(times) * times == pytest.approx(slope * times, abs=1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_the_table_agrees_with_the_exact_distribution(seed):
    coxian, times = random_coxian(seed), np.geomspace(1e-6, 1e3, 500)
    zero = np.zeros((1, 1))
    log_survival, hazard = follow_clocks(
        zero, zero, zero, zero, times[None].copy(), np.inf, *coxian.table
    )
    assert -log_survival.ravel() == pytest.approx(coxian.cumulative_hazard(times), abs=1e-7)
    assert hazard.ravel() * times == pytest.approx(coxian.hazard(times) * times, abs=1e-5)


def test_samples_follow_the_distribution():
    coxian = Coxian([0.2, 1.0, 0.0], [3.0, 0.5])
    sample = coxian.sample(40_000, np.random.default_rng(1))
    times = np.array([0.1, 0.5, 2.0, 1e9])
    assert (sample[:, None] > times).mean(axis=0) == pytest.approx(
        coxian.survival(times), abs=0.008
    )


@pytest.mark.parametrize(
    "arguments", [([1.0], [1.0]), ([-1.0], []), ([1.0, np.nan], [1.0]), ([], [])]
)
def test_impossible_rates_are_refused(arguments):
    with pytest.raises(InputError, match="rate"):
        Coxian(*arguments)


# Expected values below were computed to 60 digits with mpmath from the paper's Table 3.
def test_the_papers_population_curves():
    months = [6, 12, 24, 60, 120, 600]
    survival = [0.858979723352, 0.69657658319, 0.433674057356, 0.0827474622373, 0.00375165758372]
    hazard = [0.0328323475829, 0.0367453713528, 0.0418193862285, 0.0490114290242, 0.0533776432815]
    assert paper.BASELINE.survival(months) == exactly([*survival, 4.87064576951e-15], 1e-9)
    assert paper.BASELINE.hazard(months) == exactly([*hazard, 0.058415223142], 1e-9)
    assert paper.BASELINE.mean == exactly(26.4042867304, 1e-9)
    assert paper.BASELINE.exit_probabilities == pytest.approx([0, 0.482, 0.518], abs=5e-4)


def test_the_papers_patient_143():
    level, drift, months = paper.ALPHA[0] * -3.85, paper.ALPHA[1] * 0.081, [12, 36, 72]
    multiplier = math.exp(-level - drift * 6.72)
    assert multiplier == exactly(2.36833240286, 1e-9)
    curves = clock_curves(paper.BASELINE, level, drift, months)
    assert curves.survival == exactly([0.354949242745, 0.0400429278677, 0.00339127409425], 1e-9)
    assert curves.hazard == exactly([0.0958252268598, 0.0826599924721, 0.0554916702876], 1e-9)
    onward = clock_curves(paper.BASELINE, level, drift, months, alive_at=6.72).survival
    assert onward == exactly([0.606881913061, 0.0684642358468, 0.0057983020167], 1e-9)
    clock = integrate.quad(lambda t: math.exp(-level - drift * t), 0, 6.72)[0]
    phases = paper.BASELINE.phase_probabilities(clock)
    assert phases == exactly([0.631115009833, 0.0449725281027, 0.323912462065], 1e-9)
    held = paper.BASELINE.scaled(multiplier)
    assert held.survival(months) == exactly(
        [0.359382209033, 0.0232232962445, 0.000241618364416], 1e-9
    )
    assert held.limiting_hazard == exactly(0.142099944172, 1e-9)


def test_the_papers_fit_in_canonical_order():
    ordered = canonical(paper.BASELINE)
    assert ordered.rates == pytest.approx([0, 0.028936, 0.06, 0.902, 0.031064], abs=1e-6)
    assert [other.rates for other in equivalent_orders(ordered)] == [
        pytest.approx(paper.BASELINE.rates, abs=1e-8)
    ]


@pytest.mark.parametrize("seed", range(40))
def test_every_order_of_the_phases_is_the_same_distribution(seed):
    coxian, times = random_coxian(seed), np.geomspace(1e-3, 1e3, 20)
    ordered = canonical(coxian)
    assert ordered.total_rates == pytest.approx(np.sort(-np.diag(generator_of(coxian)))[::-1])
    for other in [ordered, *equivalent_orders(ordered)]:
        assert other.survival(times) == pytest.approx(coxian.survival(times), abs=1e-6)
