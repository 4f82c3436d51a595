"""`coxian import`, files that wait, and restoring."""

import json
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import select, update
from support.installations import current_data
from support.monthly import DEC, MAPPING, NOV, OCT, Unit, open_unit, sent

from coxian_app.cli import main
from coxian_app.service import cohorts, feeds, imports, updates, watch
from coxian_app.store import fits, retention, uploads
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import AccountRow, AuditRow, ExtractRow, UploadRow
from coxian_app.updating.changes import compare
from coxian_core.errors import InputError

UNIT = Unit()
TABLES = {day: UNIT.table(day) for day in (OCT, NOV, DEC)}


@pytest.fixture
def renal(accounts):
    return open_unit(TABLES[OCT])


@pytest.fixture
def coxian_import(installation, tmp_path, capsys):
    """Gives the exit status, and all that was printed."""

    def run(table, *options, cohort="Renal"):
        table.to_csv(tmp_path / "extract.csv", index=False)
        place = ["--cohort", cohort, "--data-dir", installation.data_dir]
        status = main(["import", *map(str, (tmp_path / "extract.csv", *place, *options))])
        return status, "".join(capsys.readouterr())

    return run


def holds(cohort_id, day):
    """Whether the cohort is the simulation's on that day."""
    changes = compare(UNIT.cohort(day), current_data(cohort_id))
    counts = (changes.patients, changes.events, *changes.results.values())
    ends = [sorted(each.follow_up) for each in (UNIT.cohort(day), current_data(cohort_id))]
    same = ends[0] == pytest.approx(ends[1], abs=1 / 365)
    return same and not changes.concerns and not any(c.gained or c.lost for c in counts)


def reviewed(analyst, upload_id):
    draft = imports.draft(analyst, upload_id)
    imports.confirm(analyst, upload_id, draft.form, draft.name, True)
    return imports.draft(analyst, upload_id)


def test_a_scheduler_creates_a_cohort_and_keeps_it_up(
    installation, accounts, coxian_import, tmp_path
):
    (mapping := tmp_path / "mapping.json").write_text(json.dumps(MAPPING.to_dict()))
    assert "There is no cohort 'Renal'" in coxian_import(TABLES[OCT])[1]
    assert coxian_import(TABLES[OCT].assign(result="?"), "--mapping", mapping)[0] == 1
    assert feeds.cohort_named(feeds.SCHEDULER, "Renal") is None
    for day in (OCT, NOV, NOV):
        assert coxian_import(TABLES[day], "--mapping", mapping)[0] == 0
    cohort_id = feeds.cohort_named(feeds.SCHEDULER, "renal")[0]
    assert holds(cohort_id, NOV)
    assert cohorts.listing(accounts.analyst) == []
    with transaction() as db:
        password = db.get(AccountRow, accounts.analyst.id).password_hash
    grant = "--cohort", "Renal", "--keep-password", f"--data-dir={installation.data_dir}"
    assert (main(["account", "analist", *grant]), main(["account", "analyst", *grant])) == (1, 0)
    with transaction() as db:
        assert db.get(AccountRow, accounts.analyst.id).password_hash == password
    for table in (UNIT.table(DEC, since=NOV), UNIT.table(DEC, since=OCT), TABLES[OCT]):
        assert coxian_import(table, "--append")[0] == 0
        assert holds(cohort_id, DEC)
    assert len(cohorts.about(accounts.analyst, cohort_id).extracts) == 3


def test_a_file_that_stops_waits_and_can_be_added_instead(accounts, renal, coxian_import):
    status, said = coxian_import(UNIT.table(NOV, since=OCT))
    assert (status, "nothing was changed" in said, "H0" in said) == (1, True, False)
    assert holds(renal, OCT)
    with transaction() as db:
        db.execute(update(UploadRow).values(created_at=now() - timedelta(days=2)))
    uploads.remove_unused()
    [waiting] = cohorts.about(accounts.analyst, renal).waiting
    reviewed(accounts.analyst, waiting.upload_id)
    imports.save(accounts.analyst, waiting.upload_id)
    assert holds(renal, OCT)
    imports.choose_way(accounts.analyst, waiting.upload_id, append=True)
    imports.save(accounts.analyst, waiting.upload_id)
    assert holds(renal, NOV)
    assert cohorts.about(accounts.analyst, renal).waiting == []


def test_a_labs_results_need_no_other_columns(accounts, renal):
    lab = UNIT.table(NOV, since=OCT).query("test == 'Hb' and started < @OCT")
    lab = lab[["id", "sampled", "test", "result"]]
    receipt = feeds.send(accounts.analyst, renal, sent(lab), append=True)
    assert (receipt.state, receipt.changes.results["Hb"].gained) == ("saved", len(lab))
    assert current_data(renal).follow_up == pytest.approx(UNIT.cohort(OCT).follow_up, abs=1 / 365)
    assert feeds.send(accounts.analyst, renal, sent(TABLES[OCT])).state != "stopped"
    assert feeds.send(accounts.analyst, renal, sent(TABLES[NOV])).changes.results["Hb"].lost == 0
    assert holds(renal, NOV)

    early = lab.assign(id=["New", *lab["id"][1:]])
    receipt = feeds.send(accounts.analyst, renal, sent(early), append=True)
    assert (receipt.state, "1 patient new to" in str(receipt.warnings)) == ("unchanged", True)
    assert feeds.send(accounts.analyst, renal, sent(lab.assign(id="X" + lab["id"])), True).waits
    [waiting] = cohorts.about(accounts.analyst, renal).waiting
    assert "new to the cohort" in reviewed(accounts.analyst, waiting.upload_id).update.stops[0]


def lab_result(patient, date, value=11):
    return sent(pd.DataFrame([{"id": patient, "sampled": date, "test": "Hb", "result": value}]))


def test_a_rule_chosen_for_one_added_row_lasts_and_covers_only_a_few(accounts, renal):
    analyst, living = accounts.analyst, TABLES[OCT].query("status == 'alive'")["id"].iloc[0]
    assert feeds.send(analyst, renal, lab_result(living, "2021-11-03", "clotted"), True).waits
    [waiting] = cohorts.about(analyst, renal).waiting
    reviewed(analyst, waiting.upload_id)
    imports.choose_rules(analyst, waiting.upload_id, {"text:Hb": "blank"})
    imports.save(analyst, waiting.upload_id)
    assert not feeds.send(analyst, renal, lab_result(living, "2021-11-04", "clotted"), True).stops
    month = TABLES[NOV].astype({"result": str})
    month.loc[month.query("test == 'Hb' and sampled > @OCT").index[::2], "result"] = "see report"
    assert "chosen for only 1 row" in str(feeds.send(analyst, renal, sent(month)).stops)


def test_added_rows_neither_relabel_a_unit_nor_lose_a_marker_unsaid(accounts):
    renal = open_unit(TABLES[OCT], mapping=replace(MAPPING, markers=("Hb",)))
    rows = UNIT.table(NOV, since=OCT).drop(columns="unit")
    relabelled = replace(MAPPING, unit=None, marker_units={"Hb": "mmol/L"})
    [stop] = feeds.send(accounts.analyst, renal, sent(rows), True, relabelled).stops
    assert "rows in mmol/L cannot be added" in stop
    receipt = feeds.send(accounts.analyst, renal, sent(rows), True, replace(MAPPING, unit=None))
    assert "Left out: 'CRP', which the cohort lacks" in str(receipt.warnings)


@pytest.mark.parametrize("ending", ["competing", "transplant", "death"])
@pytest.mark.parametrize("append", [False, True])
def test_a_lab_may_go_on_testing_after_any_ending_but_death(accounts, ending, append):
    mapping = {
        "competing": MAPPING,
        "transplant": replace(MAPPING, competing_values={}, transplant_values=("recovered",)),
        "death": replace(MAPPING, competing_values={"recovered": "death"}, event_name="failure"),
    }[ending]
    renal, analyst = open_unit(TABLES[OCT], mapping=mapping), accounts.analyst
    earlier = TABLES[OCT].query("status == 'recovered'")["id"].iloc[0]
    later = TABLES[NOV].query("status == 'alive' and started < @OCT")["id"].iloc[0]
    assert feeds.send(analyst, renal, lab_result(later, "2021-12-20"), True).state == "saved"
    month = UNIT.table(NOV, since=OCT if append else None)
    month.loc[month["id"] == later, "status"] = "recovered"
    receipts = [
        feeds.send(analyst, renal, lab_result(earlier, "2021-11-03"), True),
        feeds.send(analyst, renal, sent(month), append),
    ]
    for receipt in receipts:
        assert bool(receipt.stops) == (ending == "death")
        assert "Left out: 1 result" in str(receipt.stops or receipt.warnings)
    if ending != "death":
        assert len(current_data(renal).times) == len(UNIT.cohort(NOV).times)


@pytest.mark.parametrize("when", ["2061-11-03", f"{now() + timedelta(days=9):%F}", 400])
def test_one_added_result_cannot_move_a_patient_into_the_future(accounts, renal, when):
    living = TABLES[OCT].query("status == 'alive'")["id"].iloc[0]
    [stop] = feeds.send(accounts.analyst, renal, lab_result(living, when), True).stops
    assert "in the future, or far beyond" in stop
    assert holds(renal, OCT)


def test_a_file_that_is_sent_again_waits_once(accounts, renal, monkeypatch):
    monkeypatch.setattr(feeds, "MOST_WAITING", 2)
    receipts = [
        feeds.send(accounts.analyst, renal, sent(TABLES[OCT].head(rows)))
        for rows in (900, 900, 900, 800, 700)
    ]
    assert [receipt.waits for receipt in receipts] == [True] * 4 + [False]
    assert "is not kept" in receipts[-1].stops[-1]
    with transaction() as db:
        assert len(db.scalars(select(UploadRow).filter_by(extract_id=None)).all()) == 2


def test_rows_added_in_the_dashboard_cost_the_mapping_nothing(accounts, renal):
    analyst, before = accounts.analyst, cohorts.summary(accounts.analyst, renal).mapping
    lab = UNIT.table(NOV, since=OCT).query("test == 'Hb' and started < @OCT")
    upload_id = imports.receive(analyst, *sent(lab[["id", "sampled", "test", "result"]])[0])
    imports.begin(analyst, upload_id, cohort_id=renal)
    imports.choose_way(analyst, upload_id, append=True)
    assert reviewed(analyst, upload_id).update.results["Hb"].gained == len(lab)
    imports.save(analyst, upload_id)
    after = cohorts.summary(analyst, renal)
    assert after.cohort.extracts[0].added_rows
    assert (after.mapping.columns, after.mapping.status_values) == (
        before.columns,
        before.status_values,
    )


def test_an_analysts_decisions_outlast_the_schedulers_mapping(renal, coxian_import, tmp_path):
    saved = replace(MAPPING, censored_values=None, others_censored=True)
    (mapping := tmp_path / "mapping.json").write_text(json.dumps(saved.to_dict()))
    assert coxian_import(TABLES[OCT], "--mapping", mapping, cohort="Other")[0] == 0

    def month(day, *options):
        table = TABLES[day].copy()
        table.loc[table["id"] == table.query("status == 'alive'")["id"].iloc[0], "status"] = "moved"
        table.loc[10, "unit"] = "mmol/L"
        return coxian_import(table, "--mapping", mapping, *options, cohort="Other")

    assert "'moved' has no meaning yet" in month(NOV)[1]
    assert "mmol/L" in month(NOV, "--censored", "moved", "--censored", "alive")[1]
    settled = "--censored", "moved", "--censored", "alive", "--on-other-unit", "keep"
    assert (month(NOV, *settled)[0], month(DEC)[0]) == (0, 0)


def test_overruling_covers_only_the_stops_that_were_shown(accounts, renal):
    analyst = accounts.analyst
    feeds.send(analyst, renal, sent(TABLES[OCT].query("id != 'H000003'")))
    [waiting] = cohorts.about(analyst, renal).waiting
    shown = reviewed(analyst, waiting.upload_id).update.stops
    feeds.send(analyst, renal, sent(TABLES[NOV]))
    imports.save(analyst, waiting.upload_id, shown)
    assert holds(renal, NOV)
    imports.save(analyst, waiting.upload_id, imports.draft(analyst, waiting.upload_id).update.stops)
    assert len(current_data(renal)) == len(UNIT.cohort(OCT)) - 1
    with transaction() as db:
        assert db.scalar(select(AuditRow).where(AuditRow.detail.contains("accepting: patients_v")))


def test_a_lost_covariate_names_the_model_and_the_right_file_repairs_it(accounts, renal):
    analyst = accounts.analyst
    receipt = feeds.send(analyst, renal, sent(TABLES[NOV].drop(columns="age")))
    assert receipt.stops[0] == "The published model 'Monthly' needs 'age'."
    [waiting] = cohorts.about(analyst, renal).waiting
    stops = reviewed(analyst, waiting.upload_id).update.stops
    assert "'Monthly' could forecast for nobody" in stops[0]
    imports.save(analyst, waiting.upload_id, stops)
    assert watch.of_published(analyst, renal).unreadable == "has no column 'age'"
    assert feeds.send(analyst, renal, sent(TABLES[NOV])).state == "saved"
    assert holds(renal, NOV)
    assert watch.of_published(analyst, renal).unreadable is None


def test_a_patient_whom_the_model_could_no_longer_forecast_stops_it(accounts, renal):
    table = TABLES[NOV]
    one = table["id"] == table.query("status == 'alive'")["id"].iloc[0]
    receipt = feeds.send(accounts.analyst, renal, sent(table.assign(age=table["age"].mask(one))))
    assert receipt.stops == ["The published model 'Monthly' could no longer forecast 1 patient."]


def test_restoring_makes_a_copy_and_a_stale_page_cannot(accounts, renal):
    feeds.send(accounts.analyst, renal, sent(TABLES[NOV]))
    assert watch.of_published(accounts.analyst, renal).watch.expected > 0
    assert updates.restore(accounts.analyst, renal, 1, current=2).extract == 3
    assert holds(renal, OCT)
    assert watch.of_published(accounts.analyst, renal).watch.expected == 0
    with pytest.raises(InputError, match="Reload"):
        updates.restore(accounts.analyst, renal, 1, current=2)
    updates.restore(accounts.analyst, renal, 2, current=3)
    assert holds(renal, NOV)


def test_only_extracts_that_nothing_needs_expire(accounts, renal):
    for day in (NOV, DEC):
        feeds.send(accounts.analyst, renal, sent(TABLES[day]))
    retention.remove_expired()
    kept = [each.kept_until for each in cohorts.about(accounts.analyst, renal).extracts]
    assert [until and round((until - now()) / timedelta(days=1)) for until in kept] == [
        None,
        90,
        None,
    ]
    with transaction() as db:
        db.execute(update(ExtractRow).where(ExtractRow.number < 3).values(kept_until=now()))
    retention.remove_expired()
    assert [each.number for each in cohorts.about(accounts.analyst, renal).extracts] == [3, 1]
    with transaction() as db:
        assert fits.published(db, renal)
        assert len(db.scalars(select(UploadRow)).all()) == 2


def test_one_click_refits_the_same_choices_on_the_latest_extract(accounts, renal, run_jobs):
    feeds.send(accounts.analyst, renal, sent(TABLES[NOV]))
    watch.refit(accounts.analyst, watch.of_published(accounts.analyst, renal).fit_id)
    run_jobs()
    with transaction() as db:
        new, old = fits.of_cohort(db, renal)
        assert (new.spec, db.get(ExtractRow, new.extract_id).number) == (old.spec, 2)


def test_a_skipped_month_stops_the_next_until_it_is_sent(renal, coxian_import):
    november, december = UNIT.table(NOV, since=OCT), UNIT.table(DEC, since=NOV)
    status, said = coxian_import(december, "--append")
    assert status == 1
    assert "seems to have been skipped" in said
    assert [coxian_import(table, "--append")[0] for table in (november, december)] == [0, 0]
    assert holds(renal, DEC)


def test_a_refusal_tells_a_scheduler_where_but_not_whose_or_what(renal, coxian_import):
    table = TABLES[NOV].astype({"result": str})
    table.loc[table["id"] == "H000003", ["status", "result"]] = "moved", "see letter"
    status, said = coxian_import(table)
    assert (status, "column 'result'" in said) == (1, True)
    assert "H000003" not in said
    assert "see letter" not in said
