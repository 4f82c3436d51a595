"""An import from upload to stored cohort, without a browser."""

import io
import json

import pandas as pd
import pytest
from sqlalchemy import func, select
from support.files import assert_matches, clean_table, edited, two_tables
from support.installations import current_data

from coxian_app.importing import limits
from coxian_app.service import cohort_names, cohorts, event_names, imports
from coxian_app.store.database import transaction
from coxian_app.store.tables import ChunkRow, UploadRow
from coxian_app.web.security import LARGEST_BODY
from coxian_core.errors import InputError

CLEAN = clean_table()


def begin(account, table, cohort_id=None):
    content = table if isinstance(table, bytes) else table.to_csv(index=False).encode()
    upload_id = imports.receive(account, io.BytesIO(content), "unit.csv", len(content))
    imports.begin(account, upload_id, None, cohort_id)
    return upload_id


def accept(account, upload_id):
    imports.confirm(account, upload_id, imports.draft(account, upload_id).form, "Unit", False)


def finish(account, upload_id):
    imports.save(account, upload_id)
    return imports.draft(account, upload_id).cohort_id


def stored_files():
    with transaction() as db:
        return sum(db.scalar(select(func.count()).select_from(t)) for t in (UploadRow, ChunkRow))


def test_an_import_is_listed_until_it_is_saved(accounts):
    upload_id = begin(accounts.analyst, CLEAN)
    assert imports.unfinished(accounts.analyst) == {upload_id: "unit.csv"}
    accept(accounts.analyst, upload_id)
    finish(accounts.analyst, upload_id)
    assert imports.unfinished(accounts.analyst) == {}


def test_an_import_begun_before_the_event_was_renamed_keeps_the_new_name(accounts):
    analyst = accounts.analyst
    first = begin(analyst, CLEAN[:200])
    accept(analyst, first)
    cohort_id = finish(analyst, first)
    second = begin(analyst, CLEAN, cohort_id)
    accept(analyst, second)
    event_names.rename(analyst, cohort_id, "graft loss")
    finish(analyst, second)
    assert len(cohorts.about(analyst, cohort_id).extracts) == 2
    assert cohorts.summary(analyst, cohort_id).mapping.event_name == "graft loss"


def test_next_months_file_gets_the_saved_mapping_and_rules(accounts):
    analyst = accounts.analyst
    first = edited(CLEAN[:200], (5, "hb", "<8")).rename(columns={"hb": "hb (g/dL)"})
    upload_id = begin(analyst, first)
    accept(analyst, upload_id)
    imports.save(analyst, upload_id)
    assert cohorts.listing(analyst) == []  # the text is not settled
    imports.choose_rules(analyst, upload_id, {"text": "blank"})
    cohort_id = finish(analyst, upload_id)
    assert_matches(current_data(cohort_id), CLEAN[:200].drop(5))
    assert cohorts.summary(analyst, cohort_id).mapping.label("hb") == "hb (g/dL)"
    assert b"002,hb (g/dL),<8" in cohorts.problems_csv(analyst, cohort_id)
    assert "002" not in json.dumps(cohorts.summary(analyst, cohort_id).report)

    second = edited(CLEAN, (300, "hb", "clotted")).rename(columns=str.upper)
    upload_id = begin(analyst, second, cohort_id)
    assert imports.draft(analyst, upload_id).lost == []
    accept(analyst, upload_id)
    assert_matches(current_data(finish(analyst, upload_id)), CLEAN.drop(300))
    assert [e.patients for e in cohorts.about(analyst, cohort_id).extracts] == [80, 50]


def test_a_later_extract_cannot_change_the_cohorts_units(accounts):
    analyst = accounts.analyst
    upload_id = begin(analyst, CLEAN.rename(columns={"hb": "hb (g/dL)", "day": "time (days)"}))
    accept(analyst, upload_id)
    cohort_id = finish(analyst, upload_id)
    weekly = CLEAN.assign(day=CLEAN["day"] / 7).rename(columns={"day": "time (weeks)"})
    upload_id = begin(analyst, weekly, cohort_id)
    accept(analyst, upload_id)
    assert_matches(current_data(finish(analyst, upload_id)), CLEAN)
    upload_id = begin(analyst, weekly.rename(columns={"hb": "hb (mmol/L)"}), cohort_id)
    accept(analyst, upload_id)
    assert "is in mmol/L" in imports.draft(analyst, upload_id).error


def test_a_bad_extract_leaves_the_stored_one_alone(accounts):
    analyst = accounts.analyst
    upload_id = begin(analyst, CLEAN)
    accept(analyst, upload_id)
    cohort_id, files = finish(analyst, upload_id), stored_files()
    upload_id = begin(analyst, CLEAN.drop(columns="age").assign(day=-1), cohort_id)
    assert imports.draft(analyst, upload_id).lost == ["age"]
    accept(analyst, upload_id)
    imports.save(analyst, upload_id)
    assert imports.draft(analyst, upload_id).report["stopped"]
    imports.discard(analyst, upload_id)
    assert_matches(current_data(cohort_id), CLEAN)
    assert stored_files() == files


def test_large_files_are_read_by_a_worker(accounts, run_jobs, monkeypatch):
    monkeypatch.setattr(imports, "SMALL_BYTES", 0)
    analyst = accounts.analyst
    upload_id = begin(analyst, CLEAN)
    for step, stage in ((None, "columns"), (accept, "findings"), (imports.save, "saved")):
        if step:
            step(analyst, upload_id)
        assert imports.draft(analyst, upload_id).job.active
        run_jobs()
        assert imports.draft(analyst, upload_id).stage == stage
    assert_matches(current_data(cohorts.listing(analyst)[0].id), CLEAN)


def test_a_workbooks_sheet_of_patients_is_found(accounts):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as book:
        pd.DataFrame({"Read me": ["Simulated"]}).to_excel(book, sheet_name="Notes", index=False)
        for name, table in zip(("Labs", "People"), two_tables(CLEAN), strict=True):
            table.to_excel(book, sheet_name=name, index=False)
    upload_id = begin(accounts.analyst, content.getvalue())
    accept(accounts.analyst, upload_id)
    assert_matches(current_data(finish(accounts.analyst, upload_id)), CLEAN)


def test_an_import_is_saved_once(accounts):
    upload_id = begin(accounts.analyst, CLEAN)
    accept(accounts.analyst, upload_id)
    finish(accounts.analyst, upload_id)
    with pytest.raises(InputError, match="no longer open"):
        imports.save(accounts.analyst, upload_id)


@pytest.mark.parametrize(("name", "marker"), [("demo", "haemoglobin"), ("liver-list", "bilirubin")])
def test_the_templates_import_as_they_are(client_of, accounts, name, marker):
    content = client_of("analyst").get(f"/downloads/simulated-{name}.csv").data
    upload_id = begin(accounts.analyst, content)
    assert imports.draft(accounts.analyst, upload_id).simulated
    accept(accounts.analyst, upload_id)
    data, table = (
        current_data(finish(accounts.analyst, upload_id)),
        pd.read_csv(io.BytesIO(content)),
    )
    assert data.markers[marker].tolist() == pytest.approx(table[marker].tolist())
    assert (data.transplant_time > 0).any() == (name == "liver-list")


def test_an_upload_may_be_larger_than_other_requests(client_of):
    content, kind = bytes(LARGEST_BODY + 1), "application/octet-stream"
    assert client_of("analyst").post("/uploads", data=content, content_type=kind).json["id"]


def test_an_upload_that_is_cut_off_or_too_large_leaves_nothing(client_of):
    client = client_of("analyst")
    for size, message in ((5_000_000, ""), (limits.MOST_BYTES + 1, "larger than the limit")):
        response = client.post(
            "/uploads",
            content_type="application/octet-stream",
            input_stream=io.BytesIO(bytes(4_500_000)),
            environ_overrides={"CONTENT_LENGTH": str(size)},
        )
        assert response.status_code == 400
        assert message in response.json["error"]
        assert stored_files() == 0


def test_a_file_with_no_events_is_told_so(accounts):
    upload_id = begin(accounts.analyst, CLEAN.assign(status=0))
    accept(accounts.analyst, upload_id)
    [found] = imports.draft(accounts.analyst, upload_id).report["findings"]
    assert found["summary"].startswith("There are no events")


def test_a_renamed_marker_keeps_its_name_in_the_cohort(accounts):
    analyst = accounts.analyst
    upload_id = begin(analyst, CLEAN[:200])
    accept(analyst, upload_id)
    cohort_id, renamed = finish(analyst, upload_id), CLEAN.rename(columns={"hb": "HGB"})
    upload_id = begin(analyst, renamed, cohort_id)
    form = imports.draft(analyst, upload_id).form
    assert form["aliases"] == {"hb": None}
    imports.confirm(analyst, upload_id, form | {"aliases": {"hb": "HGB"}}, "", False)
    assert_matches(current_data(finish(analyst, upload_id)), CLEAN)
    assert imports.draft(analyst, begin(analyst, renamed, cohort_id)).lost == []


def test_no_two_cohorts_share_a_name(accounts):
    analyst = accounts.analyst
    first, second = begin(analyst, CLEAN), begin(analyst, CLEAN)
    accept(analyst, first)
    accept(analyst, second)
    ids = [finish(analyst, each) for each in (first, second)]
    assert [cohorts.about(analyst, each).name for each in ids] == ["Unit", "Unit 2"]
    with pytest.raises(InputError, match="already a cohort called 'Unit'"):
        accept(analyst, begin(analyst, CLEAN))
    with pytest.raises(InputError, match="already a cohort called 'UNIT'"):
        cohort_names.rename(analyst, ids[1], " UNIT ")
    cohort_names.rename(analyst, ids[1], "Satellite")
    assert cohorts.about(analyst, ids[1]).name == "Satellite"


def test_a_second_choice_replaces_the_check_that_the_first_began(accounts, run_jobs, monkeypatch):
    analyst = accounts.analyst
    upload_id = begin(analyst, edited(CLEAN, (5, "hb", "<8"), (9, "hb", 9999)))
    accept(analyst, upload_id)
    monkeypatch.setattr(imports, "SMALL_BYTES", 0)
    imports.choose_rules(analyst, upload_id, {"text:hb": "blank"})
    imports.choose_rules(analyst, upload_id, {"placeholder:hb": "blank"})
    run_jobs()
    draft = imports.draft(analyst, upload_id)
    assert (draft.report["stopped"], draft.error) == (False, None)


def test_a_report_with_a_sheet_for_each_site_and_each_id_once(accounts):
    analyst, content = accounts.analyst, io.BytesIO()
    table = CLEAN.assign(id=CLEAN["id"].mask(CLEAN["id"].duplicated()))
    with pd.ExcelWriter(content) as book:
        for sheet, part in (("North", table[:200]), ("South", table[200:])):
            part.to_excel(book, sheet_name=sheet, index=False)
    upload_id = begin(analyst, content.getvalue())
    accept(analyst, upload_id)
    imports.choose_rules(analyst, upload_id, {"no_id": "above"})
    imports.save(analyst, upload_id)
    assert cohorts.listing(analyst) == []
    imports.choose_rules(analyst, upload_id, {"other_sheets": "join"})
    assert_matches(current_data(finish(analyst, upload_id)), CLEAN)


def test_a_name_that_is_too_long_is_not_cut_short(accounts):
    upload_id = begin(accounts.analyst, CLEAN)
    form = imports.draft(accounts.analyst, upload_id).form
    with pytest.raises(InputError, match="up to 100 characters"):
        imports.confirm(accounts.analyst, upload_id, form, "x" * 101, False)
