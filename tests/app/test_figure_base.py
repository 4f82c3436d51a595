import json

import numpy as np
import plotly.graph_objects as go

from coxian_app.figures import base


def test_every_helper_makes_valid_plotly_that_can_be_stored():
    x = np.arange(3.0)
    figure = base.base_figure(
        "Years",
        "Alive",
        base.band(x, x - 1, x + 1, "95% interval", base.PATIENT),
        base.line(x, x, "Patient", base.PATIENT),
        base.step(x, x, "Kaplan–Meier"),
        base.points(x, x, None, base.series_style(9)),
        base.bars(x, x, "Phase 1", base.phase_colour(1)),
        title="Patient 1",
        shapes=[base.rule(x=1), base.rule(y=0)],
        yaxis={"tickformat": ".0%"},
    )
    checked = go.Figure(json.loads(json.dumps(figure)))
    assert (checked.layout.yaxis.title.text, checked.layout.yaxis.tickformat) == ("Alive", ".0%")
    assert checked.data[2].line.shape == "hv"


def test_users_text_is_never_markup():
    text = "<a href='x'>%{y}</a>"
    figure = base.base_figure(text, text, base.bars([text], [1], text, base.PATIENT), title=text)
    assert json.dumps(figure).count("&lt;a href='x'&gt;&#37;{y}&lt;/a&gt;") == 5


def test_a_band_is_one_outline_without_its_unknown_limits():
    band = base.band([0, 1, 2], [1, np.nan, 3], [4, 5, 6], None, base.PATIENT)
    assert (band["x"], band["y"]) == ([0, 2, 2, 0], [4, 6, 3, 1])
