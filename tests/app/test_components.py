from dash import html

from coxian_app.ui.components import card, caution_notice, page_header, stat_tile


def test_an_empty_place_for_a_callback_to_fill_is_kept():
    place = html.Span(id="place")
    for piece in (card(description=place), stat_tile("A", "1", place), page_header("A", place)):
        assert piece["place"] is place


def test_no_cautions_make_no_notice():
    assert caution_notice(()) is None
