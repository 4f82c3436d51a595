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
