"""A time scale that starts anywhere, from the file to the forecast."""

import json

import numpy as np
import pandas as pd
import pytest

from coxian_app.cli import main

TIMES = ["time", "entry", "end"]
COLUMNS = "--id id --time time --marker y --entry entry --follow-up end --status dead --event 1"


@pytest.fixture(scope="module")
def table():
    """Simulated. A third enter late, and those who live are followed until 8."""
    generator, size = np.random.default_rng(0), 90
    level, entry = generator.normal(size=size), (np.arange(size) % 3 == 0) * 1.5
    end = (entry + generator.exponential(6 * np.exp(level / 2))).round(2).clip(entry + 0.1, 8)
    rows = [
        (f"P{i}", time, level[i] + generator.normal(0, 0.3), entry[i], end[i], int(end[i] < 8))
        for i in range(size)
        for time in np.arange(entry[i], end[i], 0.75)
    ]
    return pd.DataFrame(rows, columns=["id", "time", "y", "entry", "end", "dead"])


def moved(table, constant):
    return table.assign(**{name: table[name] + constant for name in TIMES if name in table})


def fit(folder, table, *more):
    table.to_csv(folder / "in.csv", index=False)
    given = ["fit", folder / "in.csv", *COLUMNS.split(), "--phases", 1, "--out", folder / "m.json"]
    return main([*map(str, given), *more])


def predict(folder, table, at, horizon=2):
    table.to_csv(folder / "new.csv", index=False)
    given = ["predict", folder / "m.json", folder / "new.csv", "--at", at, "--horizon", horizon]
    assert main([*map(str, given), "--out", str(folder / "risks.csv")]) == 0
    return pd.read_csv(folder / "risks.csv").drop(columns=["id", "at"]).to_numpy()


@pytest.mark.parametrize("method", ["rolling", "two-stage"])
def test_a_constant_added_to_every_time_changes_no_forecast(tmp_path, table, method, capsys):
    def forecasts(constant):
        shifted = moved(table, constant)
        assert fit(tmp_path, shifted, "--method", method) == 0
        unended = shifted.loc[shifted["id"].isin(["P1", "P3"]), ["id", "time", "y"]]
        found = predict(tmp_path, shifted, 2 + constant), predict(tmp_path, unended, "latest")
        capsys.readouterr()
        predict(tmp_path, shifted, 7 + constant)
        assert "extrapolation: they reach" in capsys.readouterr().err
        return np.vstack(found)

    expected = forecasts(0)
    for constant in (70, -0.25, -8, -100):  # at -8 the follow-up ends at exactly zero
        assert forecasts(constant) == pytest.approx(expected, rel=1e-4)


def test_a_code_for_no_entry_is_not_a_time(tmp_path, table, capsys):
    assert fit(tmp_path, table.assign(entry=table["entry"].replace(0, -1))) == 1
    assert "'entry' has a negative time" in capsys.readouterr().err


def test_a_first_visit_before_zero_is_at_risk_only_if_the_analyst_says_so(tmp_path, table, capsys):
    first = table["time"] == 0
    early = table.assign(time=table["time"].mask(first, -(table.index % 7) / 7 - 0.1))
    early["entry"] = early.groupby("id")["time"].transform("min")
    assert fit(tmp_path, early) == 1
    assert "--below-zero use" in capsys.readouterr().err
    assert fit(tmp_path, early, "--below-zero", "use") == 0
    assert json.loads((tmp_path / "m.json").read_text())["origin"] == early["entry"].min()


def test_a_horizon_longer_than_the_model_learned_is_named_as_such(tmp_path, table, capsys):
    assert fit(tmp_path, table) == 0
    predict(tmp_path, table, 0, horizon=7)
    said = capsys.readouterr().err
    assert "learned to look up to" in said and "were followed" not in said
