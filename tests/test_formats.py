"""The same table gives the same answer from every format and frame."""

import bz2
import datetime
import gzip
import json
import lzma
import zipfile
from importlib import import_module

import numpy as np
import openpyxl
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pyreadstat
import pytest

import mismeasure
from mismeasure import InputError
from mismeasure.data.columns import read_columns
from mismeasure.data.source import opened
from mismeasure.data.text import COMPRESSIONS
from mismeasure.keys import Reading

PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
PACKERS[".zst"] = import_module(COMPRESSIONS[".zst"]).compress


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def sheet(path, rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    for merge in merges:
        book.active.merge_cells(merge)
    book.save(path)
    return path


def written(form, columns, folder):
    """`columns` holds Python's own values, with None for an empty cell."""
    frame, path = pandas.DataFrame(columns), folder / f"data.{form}"
    in_memory = {
        "dict": lambda: columns,
        "dict of series": lambda: dict(frame.items()),
        "dict of polars series": lambda: polars.DataFrame(columns).to_dict(),
        "list of dicts": lambda: records(columns),
        "pandas": lambda: frame,
        "pandas objects": lambda: pandas.DataFrame(columns, dtype=object),
        "pandas nullable": frame.convert_dtypes,
        "pandas categories": lambda: frame.astype("category"),
        "polars": lambda: polars.DataFrame(columns),
        "lazy": lambda: polars.LazyFrame(columns),
        "arrow": lambda: pyarrow.table(columns),
    }
    if form in in_memory:
        return in_memory[form]()
    lines = (json.dumps({key: cell for key, cell in row.items() if cell is not None}) for row in records(columns))
    {
        "csv": lambda: frame.to_csv(path, index=False),
        "tsv": lambda: frame.to_csv(path, index=False, sep="\t", na_rep="NA"),
        "jsonl": lambda: path.write_text("\n".join(lines)),
        "jsonl.gz": lambda: path.write_bytes(gzip.compress("\r\n".join(lines).encode())),
        "parquet": lambda: frame.to_parquet(path),
        "xlsx": lambda: sheet(path, [columns, *zip(*columns.values(), strict=True)]),
        "dta": lambda: pyreadstat.write_dta(frame, str(path)),
        "sav": lambda: pyreadstat.write_sav(frame, str(path)),
        "xpt": lambda: pyreadstat.write_xport(frame, str(path)),
    }[form]()
    return path


FILES = ["csv", "tsv", "jsonl", "jsonl.gz", "parquet", "xlsx", "dta", "sav", "xpt"]
FRAMES = ["dict", "dict of series", "dict of polars series", "list of dicts", "polars", "lazy", "arrow", "pandas"]
FRAMES += ["pandas objects", "pandas nullable", "pandas categories"]


def generated(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([40, 1500]))

    def drawn(values, gaps=0.0):
        return [
            None if i and rng.random() < gaps else values[j] for i, j in enumerate(rng.integers(len(values), size=rows))
        ]

    reals = [float(f"{value:.9g}") for value in rng.normal(size=30) * 10.0 ** rng.integers(-12, 9, 30)]
    return {
        "site": drawn(["1.1", "1.10", "007", "7", "2"]),
        "unit": drawn([3, 10, 200, 123456789], 0.1),
        "arm": drawn(["None", "Zürich", 'a, "b"', "all"]),
        "y": drawn([0, 1], rng.choice([0, 0.2])),
        "x": drawn([*reals, 0.1, 1.125, 4e-10], 0.1),
        "late": [1.0] * (rows - 1) + [1.6],
        "n": drawn([1, 2, 30, 1000]),
    }


def cells(data, names, ids=(), count=None, **reading):
    with opened(data, Reading(**reading), [*names, count]) as source:
        table = read_columns(source, {name: source.column(name, name) for name in names}, {}, ids, count)
    found = {
        name: [
            None if np.isnan(value) else table.scales[name].names[code] if name in table.scales else value
            for value, code in zip(values, table.codes(name) if name in table.scales else values, strict=True)
        ]
        for name, values in table.values.items()
    }
    return found | ({count: table.weights.tolist()} if count else {})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", FILES + FRAMES)
def test_a_generated_table_comes_back_as_it_went_in(form, seed, tmp_path):
    columns = generated(seed)
    data = written(form, columns, tmp_path)
    expected = columns | {"unit": [cell and str(cell) for cell in columns["unit"]]}
    assert cells(data, list(columns)[:-1], ["site", "unit"], "n") == expected
    found = mismeasure.bounds(data, graph="y", query="E[y]", adjust="site", count="n", confidence=False)
    ends = [np.average([end if y is None else y for y in columns["y"]], weights=columns["n"]) for end in (0, 1)]
    assert [found.lower, found.upper] == pytest.approx(ends)
    assert found.to_dict()["data"]["strata"] == len(set(columns["site"]))


SINGLE = np.array([0.1, 0.1, 0.3, 2.675], np.float32)


@pytest.mark.parametrize(
    "form", ["dict", "list", "masked", "pandas", "nullable", "category", "polars", "parquet", "dta"]
)
def test_single_precision_is_the_decimal_that_it_prints_as(form, tmp_path):
    frame, path = pandas.DataFrame({"x": SINGLE}), tmp_path / f"data.{form}"
    data = {
        "dict": lambda: {"x": SINGLE},
        "list": lambda: {"x": list(SINGLE)},
        "masked": lambda: {"x": np.ma.array(SINGLE)},
        "pandas": lambda: frame,
        "nullable": lambda: frame.astype("Float32"),
        "category": lambda: frame.astype("category"),
        "polars": lambda: {"x": polars.Series(SINGLE)},
        "parquet": lambda: frame.to_parquet(path) or path,
        "dta": lambda: frame.to_stata(path) or path,
    }[form]()
    assert cells(data, ["x"]) == {"x": [0.1, 0.1, 0.3, 2.675]}


@pytest.mark.parametrize("form", ["dict", "list of dicts", "pandas objects", "jsonl", "xlsx"])
def test_one_text_cell_changes_no_number_beside_it(form, tmp_path):
    data = written(form, {"x": [1.125, 4e-10, "1,5", 3, "1.250"]}, tmp_path)
    assert cells(data, ["x"], decimal=",") == {"x": [1.125, 4e-10, 1.5, 3, 1250]}
    with pytest.raises(InputError, match="row 3: '1,5' has a comma"):
        cells(data, ["x"])


@pytest.mark.parametrize("form", ["dict", "pandas objects", "jsonl", "csv"])
def test_long_ids_stay_apart(form, tmp_path):
    ids = [2**60, 2**60 + 1]
    assert cells(written(form, {"id": ids}, tmp_path), ["id"], ["id"]) == {"id": list(map(str, ids))}


@pytest.mark.parametrize("form", ["dict", "pandas", "polars", "csv", "parquet", "xlsx", "dta", "sav"])
def test_a_date_names_a_group_alike(form, tmp_path):
    data = written(form, {"day": [datetime.datetime(2020, 1, day) for day in (2, 3)]}, tmp_path)
    assert cells(data, ["day"], ["day"]) == {"day": ["2020-01-02", "2020-01-03"]}


@pytest.mark.parametrize("form", ["pandas", "arrow", "parquet", "xlsx", "jsonl"])
def test_a_repeated_header_is_refused_where_it_is_used(form, tmp_path):
    names, path = ["y", "y", "z"], tmp_path / f"data.{form}"
    table = pyarrow.table([[0, 1], [1, 1], [0, 0]], names)
    data = {
        "pandas": table.to_pandas,
        "arrow": lambda: table,
        "parquet": lambda: pyarrow.parquet.write_table(table, path) or path,
        "xlsx": lambda: sheet(path, [names, [0, 1, 0], [1, 1, 0]]),
        "jsonl": lambda: path.write_text('{"y": 0, "y": 1, "z": 0}\n' * 2) and path,
    }[form]()
    assert cells(data, ["z"]) == {"z": [0, 0]}
    with pytest.raises(InputError, match=r"(named|key) 'y'"):
        cells(data, ["y"])


@pytest.mark.parametrize("form", FILES + FRAMES)
def test_margins_are_refused_and_a_level_called_all_is_not(form, tmp_path):
    keys = {"graph": "y", "query": "E[y]", "count": "n"}
    columns = {"y": [0, 1, 0, 1, 0, 1], "part": ["a", "a", "b", "b", "All", "All"], "n": [30, 10, 20, 40, 50, 50]}
    with pytest.raises(InputError, match="row 5: 'All' looks like a row of totals"):
        mismeasure.bounds(written(form, columns, tmp_path), **keys)
    assert mismeasure.bounds(written(form, columns, tmp_path), footer=2, **keys).to_dict()["data"]["units"] == 100
    columns["n"][-1] = 0
    assert mismeasure.bounds(written(form, columns, tmp_path), **keys).lower == pytest.approx(1 / 3)


def test_a_row_may_hold_the_words_of_the_header(tmp_path):
    data = written(
        "csv", {"case": ["case", "case", "control"], "exposed": ["exposed", "unexposed", "exposed"]}, tmp_path
    )
    assert len(cells(data, ["case", "exposed"])["case"]) == 3


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize("name", ["data.csv", "data.jsonl"])
def test_a_damaged_archive_is_refused(name, ending, tmp_path):
    values, path = np.random.default_rng(0).random(30_000).tolist(), tmp_path / (name + ending)
    text = "y\n" + "\n".join(map(str, values)) if "csv" in name else "\n".join(json.dumps({"y": y}) for y in values)
    packed = PACKERS[ending](text.encode())
    path.write_bytes(packed)
    assert cells(path, ["y"]) == {"y": values}
    for damaged in [packed[: len(packed) // 2], *[packed[:-8] + bytes(4) + packed[-4:]] * (ending == ".gz")]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cut short or damaged"):
            cells(path, ["y"])


@pytest.mark.parametrize("form", ["dta", "sav", "xpt", "xlsx", "parquet"])
@pytest.mark.parametrize("kept", [0.5, 0.73, 0.9])
def test_a_file_that_is_cut_short_is_refused(form, kept, tmp_path):
    path = written(
        form, {"y": np.arange(5000.0).tolist(), "z": np.arange(5000.0).tolist(), "w": [1.0] * 5000}, tmp_path
    )
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size) | 1])
    with pytest.raises(InputError, match=path.name):
        cells(path, ["y"])


def test_columns_that_are_not_used_do_no_harm(tmp_path):
    frame = pandas.DataFrame({"y": [0, 1, 1], "age": [20.0, 45.0, 70.0]})
    odd = frame.assign(band=pandas.cut(frame.age, 2), z=[1j, 2j, 3j], tags=[["a"], {"b": 1}, None])
    odd["month"] = pandas.period_range("2020-01", periods=3, freq="M")
    assert cells(odd, ["y"]) == {"y": [0, 1, 1]}
    assert len(set(cells(odd, ["band"], ["band"])["band"])) == 2
    path = tmp_path / "data.sav"
    pyreadstat.write_sav(frame.assign(born=[1.3e10, 9e15, 1.2e10]), str(path), variable_format={"born": "DATE11"})
    assert cells(path, ["y"]) == {"y": [0, 1, 1]}
    with pytest.raises(InputError, match="a date in born is out of range"):
        cells(path, ["born"])


def test_a_named_index_is_a_column():
    assert cells(pandas.DataFrame({"g": ["a", "b"], "y": [0, 1]}).set_index("g"), ["g"]) == {"g": ["a", "b"]}


def test_json_lines_may_nest_and_must_be_whole(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text('{"id": 1, "score": {"judge": true}}\n\n{"id": 2, "score": 3}\n{"score": {"judge": NaN}}\n')
    assert cells(path, ["id", "score.judge"]) == {"id": [1, 2, None], "score.judge": [1, None, None]}
    path.write_text(path.read_text() + '{"id": 4, "sco')
    with pytest.raises(InputError, match="row 4 is not one whole JSON object"):
        cells(path, ["id"])


def test_merged_cells_fill_down_but_not_across_nor_in_a_count(tmp_path):
    rows = [["Title"], ["arm", "a", "b", "n"], ["x", 1, 2, 5], [None, 3, 4, None], ["y", 5, None, 7]]
    path = sheet(tmp_path / "data.xlsx", rows, ["A1:D1", "A3:A4", "B5:C5", "D3:D4"])
    assert cells(path, ["arm", "a"]) == {"arm": ["x", "x", "y"], "a": [1, 3, 5]}
    with pytest.raises(InputError, match="row 3: the cell is merged"):
        cells(path, ["b"])
    with pytest.raises(InputError, match="a merged cell of 'n'"):
        cells(path, ["arm"], count="n")


def test_a_sheets_errors_are_refused_but_for_not_available(tmp_path):
    path = sheet(tmp_path / "data.xlsx", [["a", "b"], [1, "#N/A"], ["#DIV/0!", 2]])
    assert cells(path, ["b"]) == {"b": [None, 2]}
    with pytest.raises(InputError, match="row 2: #DIV/0! is a spreadsheet's error"):
        cells(path, ["a"])


def test_an_open_document_keeps_its_merges_and_errors(tmp_path):
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    rows = [
        cell("arm") + cell("y") + cell("z"),
        cell("a", 'table:number-rows-spanned="2"') + cell(1, 'table:number-columns-repeated="2"'),
        "<table:covered-table-cell/>" + cell("#REF!", 'office:string-value="" calcext:value-type="error"') + cell(2),
    ]
    spaces = [
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    ]
    spaces.append('xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"')
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "data.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="one">{table}</table:table></office:spreadsheet></office:body>'
            "</office:document-content>",
        )
    assert cells(path, ["arm", "z"]) == {"arm": ["a", "a"], "z": [1, 2]}
    with pytest.raises(InputError, match="row 2: #REF!"):
        cells(path, ["y"])


@pytest.mark.parametrize("form", ["dta", "sav"])
def test_value_labels(form, tmp_path):
    frame, path = pandas.DataFrame({"trust": [1, 2, 5, 5], "village": [1, 2, 3, 3]}), tmp_path / f"data.{form}"
    labels = {"trust": {1: "none", 5: "full"}, "village": {1: "Santa Cruz", 2: "Santa Cruz", 3: "Lima"}}
    getattr(pyreadstat, f"write_{form}")(frame, str(path), variable_value_labels=labels)
    assert cells(path, ["village"], ["village"]) == {"village": ["Santa Cruz (1)", "Santa Cruz (2)", "Lima", "Lima"]}
    keys = {"graph": "trust", "query": "E[trust]"}
    assert mismeasure.bounds(path, levels={"trust": [1, 2, 3, 4, 5]}, **keys).lower == pytest.approx(3.25)
    with pytest.raises(InputError, match="by its codes, list them under `levels`"):
        mismeasure.bounds(path, **keys)


def test_codes_that_read_as_one_number_never_merge():
    data = {"site": ["1.1"] * 4 + ["1.10"] * 4, "A": [0, 0, 1, 1] * 2, "Y": [0, 1] * 4}
    data["n"] = [720, 180, 80, 20, 20, 80, 180, 720]
    found = mismeasure.bounds(data, graph="A -> Y", adjust="site", count="n", query="E[Y(A=1) - Y(A=0)]")
    assert (found.lower, found.upper) == pytest.approx((0, 0), abs=1e-9)
    slope = mismeasure.fit(data, model="Y ~ bernoulli(A + C(site))", count="n").parameters["Y.A"]
    assert slope["mean"] == pytest.approx(0, abs=0.03)
    with pytest.raises(InputError, match=r"'1.10' stands beside '1.1'"):
        mismeasure.bounds(data, graph="site -> A -> Y; site -> Y", count="n", query="E[Y(A=1) - Y(A=0)]")


def test_ids_come_back_as_they_went_in():
    items = [f"{i:03}" for i in range(1, 41)]
    data = {"item": items * 3, "rater": np.repeat(["01", "02", "10"], 40), "y": [0, 1, 1, 0] * 30}
    found = mismeasure.raters(data, item="item", rater="rater", rating="y").to_dict()
    assert (list(found["items"]), list(found["raters"])) == (items, ["01", "02", "10"])
    found = mismeasure.prevalence(data, test="y", by="rater", sensitivity=0.9, specificity=0.9).to_dict()
    assert list(found["groups"]) == ["01", "02", "10"]


def test_a_set_of_labels_has_no_order():
    data = {"Y": ["low", "high", "high"], "Z": [1, 2, 2]}
    with pytest.raises(InputError, match=r"levels\.Y: a set has no order"):
        mismeasure.bounds(data, graph="Y", query="E[Y]", levels={"Y": {"low", "high"}})
    with pytest.raises(InputError, match="a set has no order"):
        mismeasure.prevalence(data, test="Y", levels={"low", "high"}, positive_if="high")
    assert mismeasure.bounds(data, graph="Z", query="E[Z]", levels={"Z": {2, 1}}).lower == pytest.approx(5 / 3)


def test_a_sheet_invents_no_row_and_hides_no_formula(tmp_path):
    path = sheet(tmp_path / "data.xlsx", [["id", "y", "z"], [1, "a\rb", 1], [], [2, "c", "=C2"]], ["A2:A3", "B2:B3"])
    assert cells(path, ["id", "y"]) == {"id": [1, 2], "y": ["a b", "c"]}
    with pytest.raises(InputError, match="the formula has no stored value"):
        cells(path, ["z"])


def test_rows_that_may_not_match_are_refused(tmp_path):
    with pytest.raises(InputError, match="different indexes"):
        cells({"y": pandas.Series([1, 0], ["a", "b"]), "n": pandas.Series([10, 90], ["b", "a"])}, ["y", "n"])
    (path := tmp_path / "log.jsonl").write_text('{"y": 1, "text": "cut \\ud83d"}\n{"Y": 0}\n')
    for data in (path, [{"y": 1}, {"Y": 0}]):
        with pytest.raises(InputError, match="the key 'Y' and others 'y'"):
            cells(data, ["y"])
