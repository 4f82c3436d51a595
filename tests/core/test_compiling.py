"""The wait for the compiler is explained, and a later run does without it."""

import math
import os
import subprocess
import sys

import pytest

USE = """
import sys
from coxian_core.phase_type.clock import pace
print(pace(0.1)[0], pace({})[0], "scipy.linalg" in sys.modules)
"""
KERNEL = """
from factors import FACTOR
from coxian_core.numerics.compiling import kernel

@kernel
def scaled(x):
    return FACTOR * x

print(scaled(21), sum(scaled.stats.cache_hits.values()))
"""


def test_only_the_run_that_compiles_says_so_and_loads_the_compiler(tmp_path):
    def run(turn):
        command = [sys.executable, "-c", USE.format(turn)]
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        done = subprocess.run(command, check=True, env=settings, capture_output=True, text=True)
        *paces, compiler = done.stdout.split()
        assert list(map(float, paces)) == pytest.approx([-10 * math.expm1(-0.1), -math.expm1(-1)])
        return done.stderr.count("Compiling the numerical code"), compiler

    assert run(1.0) == (1, "True")
    assert run(1.0) == (0, "False")
    assert run(1) == (1, "True")  # a new type, after a kernel was loaded without the compiler
    for file in tmp_path.glob("*/*.nbc"):
        file.write_bytes(b"")  # as a power cut may leave it
    assert [run(1.0), run(1.0)] == [(1, "True"), (0, "False")]


def test_a_copy_of_a_kernel_is_compiled_again_only_if_a_constant_differs(tmp_path):
    def run(name, factor):
        (folder := tmp_path / name).mkdir()
        (folder / "factors.py").write_text(f"FACTOR = {factor}")
        (folder / "scaling.py").write_text(KERNEL)
        command = [sys.executable, "-c", "import scaling"]
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        return subprocess.check_output(command, cwd=folder, env=settings, text=True).split()

    assert [run("first", 2), run("copy", 2), run("changed", 3)] == [
        ["42", "0"],
        ["42", "1"],
        ["63", "0"],
    ]
