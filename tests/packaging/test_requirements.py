"""pyproject.toml, the pinned files and the source agree about what is needed."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
TO_RUN = ("postgres",)


def declared(*extras):
    lines = PROJECT["dependencies"] + [
        line for extra in extras for line in PROJECT["optional-dependencies"][extra]
    ]
    return {canonicalize_name(wanted.name): wanted for wanted in map(Requirement, lines)}


def pinned(file):
    lines = (CHECKOUT / file).read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    return {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}


def imported(*folders):
    files = [file for folder in folders for file in (CHECKOUT / folder).rglob("*.py")]
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("file", "extras"), [("requirements.txt", TO_RUN), ("requirements-test.txt", (*TO_RUN, "test"))]
)
def test_pins_meet_what_is_declared(file, extras):
    pins = pinned(file)
    for name, wanted in declared(*extras).items():
        assert name in pins and pins[name] in wanted.specifier, f"Run scripts/pin for {wanted}."


def test_tests_use_the_versions_that_users_get():
    assert pinned("requirements.txt").items() <= pinned("requirements-test.txt").items()


def test_everything_that_the_product_imports_is_pinned():
    ours = {"coxian_app", "coxian_core"}
    modules = set(imported(*ours, "pages")) - ours - sys.stdlib_module_names
    providers, pins = packages_distributions(), pinned("requirements.txt")
    missing = [m for m in modules if not pins.keys() & map(canonicalize_name, providers.get(m, []))]
    assert missing == []
