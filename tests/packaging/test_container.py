import subprocess
import sys
from pathlib import Path


def test_the_dockerfile_passes_hadolint():
    dockerfile = Path(__file__).parents[2] / "Dockerfile"
    hadolint = Path(sys.executable).with_name("hadolint")
    done = subprocess.run([hadolint, dockerfile], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
