import argparse
import io
import subprocess
import sys

import pytest

from coxian_app import cli
from coxian_app.cli.output import output_file, progress_printer
from coxian_core.errors import InputError


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "coxian_app", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "serve" in done.stdout
    assert "argparse" in loaded
    assert loaded & {"numpy", "pandas", "scipy", "numba", "dash", "flask", "sqlalchemy"} == set()


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("Add a column."), 1, "coxian: error: Add a column.\n"),
        (FileNotFoundError(2, "No such file", "a.csv"), 1, "coxian: error: a.csv: No such file.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_failures_get_one_message(error, status, message, monkeypatch, capsys):
    def fail(arguments):
        raise error

    parser = argparse.ArgumentParser()
    parser.set_defaults(run=fail)
    monkeypatch.setattr(cli, "build_parser", lambda: parser)
    assert cli.main([]) == status
    assert capsys.readouterr() == ("", message)


def test_progress_goes_to_standard_error(capsys):
    report = progress_printer()
    report(0, "Reading")
    report(0.5, "Fitting")
    assert capsys.readouterr() == ("", "[  0%] Reading\n[ 50%] Fitting\n")


def test_output_is_replaced_only_on_success_and_stays_private(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), output_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]

    with output_file(path) as draft:
        draft.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "reason"),
    [("missing/out.csv", "Cannot write"), (".", "is a folder"), ("in.csv", "also an input")],
)
def test_a_bad_output_is_refused_before_the_work(name, reason, tmp_path):
    (tmp_path / "in.csv").touch()
    output = output_file(tmp_path / name, inputs=[tmp_path / "in.csv", None])
    with pytest.raises(InputError, match=reason), output:
        pytest.fail("The work began.")


def test_a_minus_sign_survives_a_redirect_in_a_windows_code_page(monkeypatch):
    parser = argparse.ArgumentParser()
    parser.set_defaults(run=lambda arguments: print("\N{MINUS SIGN}1", end="", flush=True))
    monkeypatch.setattr(cli, "build_parser", lambda: parser)
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252"))
    assert cli.main([]) == 0
    assert written.getvalue() == b"\xe2\x88\x921"
