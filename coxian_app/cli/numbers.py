"""Options whose values are numbers, read as the dashboard's fields read them."""

import argparse
from collections.abc import Callable
from typing import TypeVar

from coxian_app import numerals
from coxian_core.errors import InputError

Value = TypeVar("Value")


def _option_type(read: Callable[[str, str], Value]) -> Callable[[str], Value]:
    def convert(typed: str) -> Value:
        try:
            return read(typed, f"'{typed}'")
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


number = _option_type(numerals.read_number)
whole = _option_type(numerals.read_whole)
several = _option_type(numerals.read_numbers)
