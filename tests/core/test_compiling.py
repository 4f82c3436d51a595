"""The wait for the compiler is explained."""

import os
import subprocess
import sys

USE = "from coxian_core.phase_type.clock import pace; pace(0.1); pace(1)"


def test_only_the_run_that_compiles_says_so(tmp_path):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True}
    first, second = (
        subprocess.run([sys.executable, "-c", USE], check=True, **options).stderr for _ in range(2)
    )
    assert (first.count(b"Compiling the numerical code"), second) == (1, b"")
