"""Time and peak memory of importing simulated files, each in a fresh process.

python benchmarks/importing.py [--largest ROWS] [--data FOLDER]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from coxian_app.importing import Mapping, check, describe, limits, suggest
from coxian_core.errors import InputError

VISITS = 20
REAL = (["pbcseq.csv"], ["aids.csv"], ["renal_visits.csv", "renal_patients.csv"])
CAP = 2 * 2**30  # of memory, for the refusals


def write(path: Path, rows: int, awkward: bool) -> None:
    """About 110 bytes a row. `awkward`: shuffled, with semicolons, decimal commas and dates."""
    random, size = np.random.default_rng(0), rows // VISITS
    order = random.permutation(rows) if awkward else np.arange(rows)
    patient, days = order // VISITS, order % VISITS * 30.0
    start = random.integers(13_000, 17_000, size)[patient]
    end = random.integers(600, 3_000, size)[patient].astype(float)

    def figures(values: np.ndarray) -> pa.Array:
        text = pa.array(values.round(4)).cast(pa.string())
        return pc.replace_substring(text, ".", ",") if awkward else text

    def times(elapsed: np.ndarray) -> pa.Array:
        if awkward:
            return pc.strftime(pa.array((start + elapsed).astype("datetime64[D]")), "%d/%m/%Y")
        return figures(elapsed)

    def word(choices: list[str]) -> pa.Array:
        return pa.array(choices).take(random.integers(len(choices), size=size)[patient])

    columns = {
        "patient_id": pc.binary_join_element_wise("SIM", pa.array(patient).cast(pa.string()), "-"),
        "sample_day": times(days),
        "haemoglobin": figures(random.normal(11, 1.2, rows)),
        "follow_up": times(end),
        "status": word(["died", "alive"]),
        "age": figures(random.normal(62, 12, size)[patient]),
        "sex": word(["female", "male"]),
        "ferritin": figures(random.lognormal(6, 0.6, rows)),
        "creatinine": figures(random.lognormal(6.4, 0.3, rows)),
        "comment": word(["simulated for a benchmark of the importer"]),
    } | ({"start": times(0 * days)} if awkward else {})
    options = csv.WriteOptions(delimiter=";" if awkward else ",", quoting_style="none")
    csv.write_csv(pa.table(columns), path, options)


def measure(*paths: Path) -> str:
    """The browser's work: describe the columns, then check with the suggested mapping."""
    started = time.process_time()
    mapping = Mapping(**suggest(*map(describe, paths)))
    described = time.process_time()
    cohort = check(paths[0], mapping, *paths[1:]).cohort
    checked = time.process_time()
    check(paths[0], mapping.only(mapping.markers), *paths[1:])
    return (
        f"{sum(path.stat().st_size for path in paths) / 1e6:.1f} | {len(cohort.times):,} | "
        f"{described - started:.3f} | {checked - described:.3f} | "
        f"{time.process_time() - checked:.3f} | {peak_megabytes():,.0f}"
    )


def write_too_large(folder: Path) -> list[Path]:
    with (folder / "bytes.csv").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    (folder / "rows.csv").write_text("id,time,hb\n" + "1,2,3\n" * (limits.MOST_ROWS + 1))
    (folder / "columns.csv").write_text(",".join(f"c{i}" for i in range(100_000)) + "\n1\n")
    with (
        zipfile.ZipFile(folder / "unpacked.xlsx", "w", zipfile.ZIP_DEFLATED) as book,
        book.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(limits.MOST_UNPACKED_BYTES // 10**6 + 1):
            sheet.write(b" " * 10**6)
    return [folder / name for name in ("bytes.csv", "rows.csv", "columns.csv", "unpacked.xlsx")]


def refusal(path: Path) -> str:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    started = time.process_time()
    try:
        describe(path)
    except InputError as error:
        seconds = time.process_time() - started
        return f"{seconds:.2f} | {peak_megabytes():,.0f} | {str(error).split('. ')[0]}"
    raise AssertionError(f"{path.name} was not refused")


def peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()  # getrusage would include the parent's peak
    return int(status.split("VmHWM:")[1].split()[0]) / 1e3


def alone(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=5_000_000, help="rows")
    parser.add_argument("--data", type=Path, help="a folder with pbcseq, aids and the renal pair")
    args = parser.parse_args()
    print("File | MB | Results | Describe, s | Check, s | Check the marker alone, s | Peak MB")
    for files in REAL if args.data else ():
        print(files[0], "|", alone(measure, *(args.data / name for name in files)), flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for awkward in (False, True):
            for rows in (n for n in (200_000, 2_000_000, 5_000_000) if n <= args.largest):
                if not (awkward and rows > 2_000_000):  # with dates it would pass the size limit
                    alone(write, folder / "results.csv", rows, awkward)
                    label = "awkward" if awkward else "tidy"
                    print(label, "|", alone(measure, folder / "results.csv"), flush=True)
        print("\nPast a limit | CPU s | Peak MB | Message")
        for path in write_too_large(folder):
            print(path.name, "|", alone(refusal, path), flush=True)


if __name__ == "__main__":
    main()
