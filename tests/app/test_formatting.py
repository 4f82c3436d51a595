import math
from datetime import date

import pytest

from coxian_app import formatting as show


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2.368, "2.37"),
        (1.5, "1.50"),
        (-0.012345, "−0.0123"),
        (9.996, "10.0"),
        (123456.7, "123,457"),
        (0.0, "0"),
        (3.21e-7, "3.21e−7"),
        (math.inf, "∞"),
        (math.nan, "—"),
        (None, "—"),
    ],
)
def test_number(value, text):
    assert show.number(value) == text


def test_a_rounded_zero_has_no_sign():
    assert show.number(-0.001, decimals=1) == "0.0"


def test_percent_never_rounds_to_certainty():
    shares = [0, 0.004, 0.006, 0.614, 0.996, 1]
    assert [show.percent(s) for s in shares] == ["0%", "<1%", "1%", "61%", ">99%", "100%"]
    assert show.percent(0.9996, 1) == ">99.9%"
    assert [show.percent(s, certain=False) for s in (0, 1)] == ["<1%", ">99%"]


def test_p_value():
    assert [show.p_value(p) for p in (0.0009, 0.0496, math.nan)] == ["<0.001", "0.050", "—"]


def test_words():
    assert [show.duration(t, "years") for t in (1, 2.5, 10)] == ["1 year", "2.5 years", "10 years"]
    assert show.duration(1200, "days") == "1,200 days"
    assert [show.plural(n, "patient") for n in (1, 2000)] == ["1 patient", "2,000 patients"]
    assert show.interval(0.52, 0.7, show.percent) == "52% to 70%"
    assert show.day(date(2026, 3, 4)) == "4 Mar 2026"


def test_a_capital_leaves_the_rest_of_a_name_as_it_was_typed():
    assert show.capitalised("had ESRD") == "Had ESRD"
