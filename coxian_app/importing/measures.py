"""A marker or a numeric covariate: its text, codes, units and extremes, each settled by a rule."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coxian_app.importing import analytes, names, numbers, second_units, suspects
from coxian_app.importing.files import Files
from coxian_app.importing.findings import Column
from coxian_app.importing.rules import positive_number
from coxian_app.importing.table import factorize, filled, matching, spread
from coxian_app.importing.visits import in_order, run_starts
from coxian_core.errors import InputError

_NO_UNIT = "no unit"
_IF_CATEGORY = "If these are categories, mark the covariate as one (--category COL)."


@dataclass(frozen=True, eq=False)
class Measure:
    column: Column
    values: np.ndarray  # for each row of the results table


def read_marker(files: Files, name: str, times: np.ndarray) -> Measure:
    mapping, results = files.mapping, files.results
    if mapping.test:
        rows = find_test(files, name, times)
        if not rows.any() and not files.findings.stopped:
            place = f"column '{mapping.test}' of {results.name}"
            if not (files.scoring and len(mapping.markers) > 1) and files.adding_to is None:
                wanted = f" as '{first}'" if (first := mapping.qualifiers.get(name)) else ""
                advice = f"Choose one that is there{wanted}, or its new name (--renamed OLD=NEW)."
                raise names.not_found(name, "test", place, files.tests[1], advice)
            files.findings.say("no_test", f"There is no test '{name}' in {place}.")
        column = files.test_values(name, rows)
    elif files.adding_to is not None and not files.find(name, [results]):
        files.findings.say("no_test", f"There is no column '{name}' in {results.name}.")
        nothing = pa.chunked_array([pa.nulls(len(results), pa.string())])
        return Measure(Column(results, name, nothing, name), np.full(len(results), np.nan))
    else:
        rows, column = np.ones(len(results), bool), files.require(name, "the marker", [results])
    # A row with no time is there for something else, as REDCap's baseline rows are.
    empty = rows & ~filled(column.cells) & filled(files.time.cells)
    files.flag("missing", column, empty, f"'{name}' is missing on {{rows}}.", level="note")
    values = read_numbers(files, column, times, with_unit=True)
    if not mapping.test:
        files.refuse_namesake(name, column)
    if name in mapping.log_markers:
        _settle_not_positive(files, column, values)
    return Measure(column, values)


def find_test(files: Files, name: str, times: np.ndarray) -> np.ndarray:
    """A test's rows, with those of one that stands in for it, if the analyst agrees."""
    rows, (codes, tests) = files.test_rows(name), files.tests
    owner = files.patients.owners[files.results]
    last = files.patients.extreme(np.fmax, files.results, np.where(rows, times, np.nan))
    other = (codes >= 0) & ~rows & ~np.isnan(times)
    later = other & ~(times <= spread(last, owner, np.nan))
    counts, after = (np.bincount(codes[each], minlength=len(tests)) for each in (other, later))
    used = (*files.mapping.markers, *files.mapping.covariates)
    successors = [
        i
        for i in np.flatnonzero(after > 0.9 * counts).tolist()
        if not names.matches(tests[i], used)
    ]
    following, visits = [*successors], None
    for i in np.flatnonzero(counts).tolist():  # two labs may each have a name for it
        if i not in following and tests[i] not in used and _synonyms(tests[i], name):
            visits = owner + 1j * times if visits is None else visits
            following += [i] * bool(np.isin(visits[codes == i], visits[rows]).mean() < 0.1)
    if not following or (files.scoring and not rows.any()):
        return rows
    column = files.test_values(name, rows | np.isin(codes, following))
    values = numbers.parse(column.cells, numbers.decimal_mark([column.cells]) or "point")
    usual = suspects.size(values[rows]) or files.mapping.sizes.get(name)

    def alike(i: int) -> bool:
        own = values[(codes == i) & (values > 0)]
        if not (usual and len(own) >= 3):
            return False
        same_size = abs(np.log(np.median(own) / usual[0])) < 0.1 + 4 * usual[1] / np.sqrt(len(own))
        return same_size or (i in successors and names.abbreviates(tests[i], name))

    if not (found := sorted(tests[i] for i in following if alike(i))):
        return rows
    chosen = files.findings.chosen("renamed", name)
    choice = files.flag(
        "renamed",
        replace(files.require(files.mapping.test or "", "the test's name"), name=name),
        np.isin(codes, [tests.index(test) for test in found]),
        f"'{name}' may have another name: {names.listed(found, 5)} takes its place on {{rows}}.",
        rule="renamed",
        ask_again=chosen not in (*found, "separate"),
        values=found,
        offered=found,
    )
    if choice in found:
        files.mapping.aliases[name] = [*files.mapping.aliases.get(name, ()), choice]
        return find_test(files, name, times)
    return rows


def _synonyms(one: str, other: str) -> bool:
    if (first := analytes.find(one)) and analytes.find(other):
        return first is analytes.itself(one) is analytes.itself(other)
    return names.abbreviates(one, other)


def read_numbers(
    files: Files, column: Column, times: np.ndarray | None, with_unit: bool
) -> np.ndarray:
    """The column after its rules. `times` are given if it is in the results table."""
    bare, unit_in_cells = numbers.without_remarks(column.cells)
    column = replace(column, cells=bare)
    values, mark = files.figures(column)
    text = filled(column.cells) & np.isnan(values)
    advice = "" if column.name in files.mapping.markers else _IF_CATEGORY
    summary = f"'{column.name}' has text instead of a number on {{rows}}."
    choice = files.flag("text", column, text, summary, rule="text", advice=advice)
    limits = np.full(text.sum(), np.nan)
    if choice in ("limit", "half"):
        cells = column.cells.filter(text)
        limits = numbers.parse(pc.replace_substring_regex(cells, numbers.LIMIT, ""), mark)
        limits[matching(cells, numbers.LOWER_LIMIT) & (choice == "half")] /= 2
    screen = _Screen(files, column, values)
    screen.codes()
    values[text] = limits  # they take a unit's factor, but are not doubted for their size
    if with_unit:
        screen.stated_unit(unit_in_cells)
    screen.sizes(np.zeros(len(values)) if times is None else times)
    unused = files.findings.unused.get(column.table, np.False_)
    files.blanked[column.name] += int((filled(column.cells) & np.isnan(values) & ~unused).sum())
    files.mapping.bounds.setdefault(column.name, suspects.plausible_bounds(values))
    if size := suspects.size(values):
        files.mapping.sizes.setdefault(column.name, size)
    return values


class _Screen:
    """Puts a column's numbers through each check in turn. One finding is enough for any value."""

    def __init__(self, files: Files, column: Column, values: np.ndarray) -> None:
        self.files, self.column, self.name, self.values = files, column, column.name, values
        self.owner = files.patients.owners[column.table]
        # Rows after a forecast must not decide whether an earlier value is refused.
        self.rest = np.where(files.findings.unused.get(column.table, False), np.nan, values)

    def codes(self) -> None:
        bounds = self.files.mapping.bounds.get(self.name) or suspects.plausible_bounds(self.rest)
        odd = suspects.codes(self.rest, bounds)
        if self.name in self.files.mapping.log_markers:  # zero and less have their own rule
            odd &= (self.rest > 0) | suspects.nines(self.rest, bounds)
        if self.column.labels:
            codes, written = factorize(self.column.cells)
            labels = [self.column.labels.get(names.code(each), "") for each in written.to_pylist()]
            odd |= spread([names.says_unknown(label) for label in labels], codes, False)
        self._settle("placeholder", odd, "has what looks like a placeholder, not a value,")

    def stated_unit(self, in_cells: str) -> None:
        """Settles the unit of a marker or a test, and refuses a file that states another."""
        mapping, column, name = self.files.mapping, self.column, self.name
        stated = "" if mapping.test else names.split_unit(column.header)[1]
        expected = mapping.marker_units.get(name) or (names.split_unit(name)[1] if stated else "")
        if "/" in in_cells or in_cells == "%":
            stated, expected = in_cells, expected or stated
        if names.units_differ(stated, expected):
            raise InputError(
                f"Column '{column.header}' of {column.table.name} is in {stated}, but '{name}' is "
                f"expected in {expected}. Convert the column, and name it so."
            )
        if beside := self.files.find(mapping.unit, [self.files.results]):
            codes, written = factorize(beside.cells)
            used = codes[~np.isnan(self.values) & (codes >= 0)]
            stated = written[np.bincount(used).argmax()].as_py() if len(used) else ""
            if expected or stated:
                self._other_units(replace(beside, name=name), expected or stated)
        if stated:
            mapping.marker_units.setdefault(name, stated)

    def _other_units(self, beside: Column, unit: str) -> None:
        codes, written = factorize(beside.cells)
        units, measured = [*written.to_pylist(), _NO_UNIT], ~np.isnan(self.values)
        other = np.array([not names.same_unit(each, unit) for each in units])[codes] & measured
        blank = measured & (codes < 0)
        usual = suspects.size(self.rest[~other]) or self.files.mapping.sizes.get(self.name)
        ratio = usual and second_units.differ_in_size(self.rest[blank], self.owner[blank], usual)
        if not ratio:
            other &= ~blank
            summary = f"'{self.name}' has an empty unit on {{rows}}: read as {unit}."
            self.files.flag("no_unit", beside, blank, summary)
        other &= ~self.files.findings.unused.get(beside.table, np.False_)
        found = [units[code] for code in np.unique(codes[other])]
        advice = f"Those with an empty unit are {_times(ratio)} the rest." if ratio else ""
        several = len({names.unit_key(each) for each in found}) > 1
        factor = positive_number(self.files.findings.chosen("other_unit", self.name))
        self._settle(
            "other_unit",
            other,
            f"is in {unit}, but has another unit ({names.listed(found, 5)})",
            shown=beside,
            values=found,
            advice="One factor cannot convert them all." if several and factor else advice,
            ask_again=bool(several and factor),
        )

    def sizes(self, times: np.ndarray) -> None:
        mapping, name = self.files.mapping, self.name
        order = in_order(self.owner, times, ~np.isnan(self.rest))
        steady = name in mapping.markers or not self._same_for_each_patient(order)
        if name not in mapping.usual:
            spread = 0.12 if name in mapping.markers else 0.075
            mapping.usual[name] = suspects.usual_size(self.rest, spread) if steady else 0.0
        usual = mapping.sizes.get(name)
        origin = self._origin(times)
        apart = self._apart(self.rest, order, origin)
        if apart and self.files.scoring:  # later rows may show that early values were real
            whole = in_order(self.owner, times, ~np.isnan(self.values))
            apart = apart if self._apart(self.values, whole, origin) else None
        decades = np.log10(apart.ratio) if apart else 0
        if apart and not (mapping.usual[name] and abs(decades - round(decades)) < 0.12):
            problem = f"is {_times(apart.ratio)} its usual size, as in a second unit,"
            self._settle("unstated_unit", apart.rows, problem, ratio=apart.ratio, advice=apart.sign)
        self._tenfold(mapping.usual[name])
        odd = suspects.isolated(self.rest, self.owner)
        if name in mapping.bounds:  # a file of one patient has no others to stand apart from
            high, whole = mapping.bounds[name][1], self.rest == np.round(self.rest)
            odd &= (self.rest > high / 2.5) | (self.rest < (2.5 * usual[2] if usual else 0))
            odd |= (self.rest > np.where(whole, high, 10 * high)) & (high > 0)
        if names.is_age(self.column.header) and suspects.in_years(self.rest):
            odd |= self.rest > suspects.OLDEST
        self._settle("extreme", odd, "lies far from all its other values")

    def _origin(self, times: np.ndarray) -> second_units.Origin:
        files, name = self.files, self.name
        if self.column.table is not files.results:
            return second_units.Origin()
        analyte, stated = analytes.find(name), files.find(files.mapping.unit, [files.results])
        return second_units.Origin(
            days=times if files.result_days is None else files.result_days,
            dated=files.result_days is not None,
            sites=files.sites,
            is_test=name in files.mapping.markers or bool(analyte),
            units=analytes.units_of(name),
            close_units=not stated and (analyte is None or analyte.close_units),
        )

    def _apart(
        self, values: np.ndarray, order: np.ndarray, origin: second_units.Origin
    ) -> second_units.Apart | None:
        """Some of these values from the others, or all of them from those of the first import."""
        usual = self.files.mapping.sizes.get(self.name)
        centre = usual[0] if usual else None
        if apart := second_units.second_unit(values, self.owner, order, centre, origin):
            return apart
        ratio = (
            second_units.differ_in_size(values, self.owner, usual, drift=True) if usual else None
        )
        return second_units.Apart(values > 0, ratio) if ratio else None

    def _same_for_each_patient(self, order: np.ndarray) -> bool:
        return not (run_starts(self.rest[order]) & ~run_starts(self.owner[order])).any()

    def _tenfold(self, usual: float) -> None:
        off = suspects.decades_off(self.rest, usual)
        far, near = off != 0, f"is usually near {usual:g}, but is"
        chosen = self.files.findings.chosen("tenfold", self.name)
        if not chosen and suspects.only_tails(self.rest, usual, self.owner):
            summary = f"'{self.name}' {near} far from that on {{rows}}: kept."
            self.files.flag("far_value", self.column, far, summary, advice="Check those values.")
        elif far.any():
            ratio = float(np.quantile(self.rest[far], 0.5, method="lower")) / usual
            problem = f"{near} {_times(ratio)} that, as after a change of unit,"
            self._settle("tenfold", far, problem, ratio=ratio, divisors=10.0 ** off.clip(-300, 300))

    def _settle(
        self,
        rule: str,
        rows: np.ndarray,
        problem: str,
        *,
        shown: Column | None = None,
        ratio: float | None = None,
        divisors: np.ndarray | None = None,
        **details: Any,
    ) -> None:
        factor = positive_number(self.files.findings.chosen(rule, self.name))
        if factor and ratio and abs(np.log(factor * ratio)) > abs(np.log(ratio)) / 2:
            advice = f"A factor of {factor:g} does not bring them into line."
            details = {"ask_again": True, "advice": advice}
        summary = f"'{self.name}' {problem} on {{rows}}."
        choice = self.files.flag(rule, shown or self.column, rows, summary, rule=rule, **details)
        for values in (self.values, self.rest):
            if choice == "convert" and divisors is not None:
                values /= divisors
            elif choice and factor:
                values[rows] *= factor
            elif choice != "keep":
                values[rows] = np.nan
        if choice == "keep" and not shown:  # a kept unit may still be converted as tenfold
            self.rest[rows] = np.nan


def _times(ratio: float) -> str:
    return f"about {float(f'{ratio:.2g}'):g} times"


def _settle_not_positive(files: Files, column: Column, values: np.ndarray) -> None:
    name, floors, rows = column.name, files.mapping.floors, values <= 0
    choice = files.flag(
        "not_positive",
        column,
        rows,
        f"'{name}' is zero or negative on {{rows}}, which has no logarithm.",
        rule="not_positive",
        advice="The marker could instead stay on its own scale.",
    )
    if (values > 0).any() and files.findings.chosen("not_positive", name) == "floor":
        floors.setdefault(name, float(f"{values[values > 0].min() / 2:.2g}"))
    floor = floors.get(name) if choice == "floor" else positive_number(choice)
    values[rows] = floor or np.nan
    files.blanked[name] += 0 if floor else int(rows.sum())
