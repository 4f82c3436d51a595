"""Coxian installed outside the checkout, from a wheel and from a git URL."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import processes

CHECKOUT = Path(__file__).resolve().parents[2]
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@dataclass
class Installed:
    program: Path
    environment: dict

    def coxian(self, command, cwd):
        return run(self.program, *command.split(), cwd=cwd, env=self.environment)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a git repository, with its uncommitted changes."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder / '.git'}", f"--work-tree={CHECKOUT}"]
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", "init", folder)
    run(*git, "add", "--all")
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message", "Snapshot")
    run("git", "reset", "--hard", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, repository)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session", params=["wheel", "git"])
def installed(request, repository, wheel, tmp_path_factory):
    """A new virtual environment with Coxian alone, which borrows this one's dependencies."""
    home = tmp_path_factory.mktemp("installed")
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    # A folder named in a .pth file has its own .pth files ignored, the editable install's too.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    source = wheel if request.param == "wheel" else f"git+{repository.as_uri()}"
    run(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", source, cwd=home)

    environment = processes.environment()
    environment.pop("PYTHONPATH", None)
    where = "import coxian_app; print(coxian_app.__file__)"
    assert run(python, "-c", where, cwd=home, env=environment).startswith(str(packages))
    yield Installed(home / "bin" / "coxian", environment)
    shutil.rmtree(home)
