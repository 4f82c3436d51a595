"""Every number field reads numbers one way."""

import numpy as np
import pytest

from coxian_app.formatting import joined, number
from coxian_app.numerals import read_number, read_numbers, read_whole, written
from coxian_core import InputError


@pytest.mark.parametrize(
    ("typed", "value"),
    [("1,095", 1095), ("5e-4", 0.0005), (" −1,234.5 ", -1234.5), (".5", 0.5), (1e-7, 1e-7), (3, 3)],
)
def test_a_number(typed, value):
    assert read_number(typed, "It") == value


@pytest.mark.parametrize(
    "typed", ["", None, "nan", "1e999", "1_0", "1 095", "10²", True, [1], "1.2.3"]
)
def test_what_is_no_number_is_refused(typed):
    with pytest.raises(InputError, match="It must be a number"):
        read_number(typed, "It")


@pytest.mark.parametrize("typed", ["10,5", "0,125", "1234,567"])
def test_a_decimal_comma_is_asked_about(typed):
    with pytest.raises(InputError, match=f"Do you mean {typed.replace(',', '.')}"):
        read_number(typed, "It")


def test_a_whole_number():
    assert [read_whole(typed, "It") for typed in ("1,000", "1e3", 1000)] == [1000] * 3
    for typed, message in (("2.5", "whole"), ("1.000", "Do you mean 1000"), ("", "whole")):
        with pytest.raises(InputError, match=message):
            read_whole(typed, "It")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("730, 1,460, 2,190", [730, 1460, 2190]),
        ("1,460", [1460]),
        ("1,2,3", [1, 2, 3]),
        ("0.5,1", [0.5, 1]),
        ("180 365 730", [180, 365, 730]),
        ("-1;2 , 5e-4,", [-1, 2, 0.0005]),
        (" ", []),
    ],
)
def test_a_list(typed, values):
    assert read_numbers(typed, "Each") == values


@pytest.mark.parametrize("typed", ["6,12", "180,365,730", "730,1,460", "0,5; 1,5", "730, 1 460"])
def test_a_list_that_reads_two_ways_is_asked_about(typed):
    with pytest.raises(InputError, match="unclear"):
        read_numbers(typed, "Each")


def test_whatever_is_printed_reads_back():
    generator = np.random.default_rng(0)
    for values in generator.normal(size=(200, 3)) * 10.0 ** generator.integers(-7, 10, (200, 3)):
        assert read_numbers(joined([number(v, 6) for v in values]), "") == pytest.approx(
            values, 1e-5
        )
        assert read_number(written(values[0]), "") == pytest.approx(values[0], 1e-11)
