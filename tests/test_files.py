"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import io
import sys

import duckdb
import numpy as np
import pandas
import polars
import pyarrow
import pyreadstat
import pytest

import mismeasure
from mismeasure.data.columns import read_columns
from mismeasure.data.source import opened
from mismeasure.keys import Reading

CLEAN = "arm,answer,n\ncontrol,0,120\ncontrol,1,80\ndrug,0,50\ndrug,1,150\n"
KEYS = {"graph": "arm -> answer", "query": "E[answer(arm='drug') - answer(arm='control')]", "count": "n"}
FIT = {"model": "answer ~ bernoulli(arm)", "query": KEYS["query"], "count": "n"}
FRAME = pandas.read_csv(io.StringIO(CLEAN))


def saved(folder, content, name="data.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def check(data, **options):
    assert mismeasure.bounds(data, **KEYS, **options).lower == pytest.approx(0.35)
    assert mismeasure.fit(data, **FIT, **options).queries[KEYS["query"]]["mean"] == pytest.approx(0.35, abs=0.01)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Trial results\n\n" + CLEAN,
        "Trial results,,\n,,\n" + CLEAN,
        CLEAN.replace("drug,0", "\n,,\ndrug,0") + ",,\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n", 2).replace("drug,0", "  \rdrug,0") + "  ",
        CLEAN.replace("0\n", "0,\n"),
        CLEAN.replace("n\n", "n,\n", 1),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("n\n", "n,note\n", 1).replace("0\n", '0,"a, ""b""\n\nc"\n'),
        CLEAN.replace("n\n", "n,note\n", 1).replace("0\n", '0,"a \\"b\\", c"\n'),
        CLEAN.replace("n\n", "n,note\n", 1).replace("0\n", '0,"C:\\"\n'),
        CLEAN.replace("arm,answer,n", "ARM,Answer,N"),
        CLEAN.replace(",0,", ",FALSE,").replace(",1,", ",TRUE,"),
        CLEAN.replace("\n", ",\n").replace("n,\n", "n,notes\n", 1),
        CLEAN.replace("\n", ",x\n").replace("n,x", "n,ANSWER", 1),
    ],
)
def test_untidy_text_reads_as_the_clean_file(tmp_path, content):
    check(saved(tmp_path, content))


@pytest.mark.parametrize("ending", ["csv.gz", "parquet", "xlsx", "dta", "sav"])
def test_each_format(tmp_path, ending):
    path, coded = tmp_path / f"it's [1].{ending}", FRAME.assign(arm=[1, 1, 2, 2])
    labels = {"variable_value_labels": {"arm": {1: "control", 2: "drug"}}}
    {
        "csv.gz": lambda: path.write_bytes(gzip.compress(CLEAN.encode())),
        "parquet": lambda: FRAME.to_parquet(path),
        "xlsx": lambda: pandas.DataFrame([["Results", None, None], [None] * 3, FRAME.columns, *FRAME.values]).to_excel(
            path, header=False, index=False
        ),
        "dta": lambda: pyreadstat.write_dta(coded, str(path), **labels),
        "sav": lambda: pyreadstat.write_sav(coded, str(path), **labels),
    }[ending]()
    check(path)


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, polars.from_pandas, pyarrow.table, lambda frame: frame.to_dict("list")]
)
def test_each_kind_of_frame(convert):
    check(convert(FRAME))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert mismeasure.bounds("-", **KEYS).lower == pytest.approx(0.35)


@pytest.mark.parametrize(
    ("content", "cause", "settled"),
    [
        (
            CLEAN.replace("n\n", "n,é\n", 1).replace("0\n", "0,é\n").encode("latin-1"),
            "`encoding`",
            {"encoding": "latin-1"},
        ),
        (CLEAN.encode("utf-16"), "`encoding`", {"encoding": "utf-16"}),
        (CLEAN.replace(",", ";").replace("0\n", "0,0\n"), "decimal=", {"decimal": ","}),
        (CLEAN + "Total,,400\n", "footer[=`]", {"footer": 1}),
        (CLEAN + ",,400\n,,\n", "footer=1", {"footer": 1}),
        (CLEAN + "Total,,400\n,,\nSource: a trial,,\n,,\n", "footer=3", {"footer": 3}),
        ("n,answer,arm\n120,0,control\n80,1,control\n50,0,drug\n150,1,drug\n400,,Total\n", "footer=1", {"footer": 1}),
        (CLEAN.replace("drug,0", "Drug,0"), "'drug' stands beside 'Drug'", None),
        (CLEAN.replace("drug,0", "drug.,0"), "stands beside", None),
        (CLEAN.replace("drug,0", "drug,[masked]"), r"row 3: '\[masked\]' stands among numbers", None),
        (CLEAN.replace("\n", ",0\n").replace("n,0", "n,answer", 1), "two columns are named 'answer'", None),
        (CLEAN.replace("drug,1,150", "drug,1,1,500"), r"row 4 \(line 5\) has 4 cells", None),
        (CLEAN.replace("\n", ",\n").replace("n,\n", "n,note\n", 1).replace("150", "1,500"), "row 4", None),
        (CLEAN.replace("drug,0,50", "drug,0"), "row 3 .* has 2 cells", None),
        (CLEAN.replace("drug,0", '"drug,0'), "a quote on line 4", None),
        (CLEAN + "\nSource: a trial\n", "footer[=`]", {"footer": 1}),
        (CLEAN + "arm,answer,n,age\ndrug,1,5,40\n", "row 5 .* second header", None),
        (CLEAN + "n,arm,answer\n5,drug,1\n", "row 5 is a second header", None),
        ("group,said,k\n" + "drug,1,5\n" * 3 + CLEAN, "skip=4", {"skip": 4}),
        (CLEAN.replace(",", ":"), "`separator`", {"separator": ":"}),
        (CLEAN.replace(",", " "), "`separator`", {"separator": "space"}),
        (CLEAN + "All,0,170\nAll,1,230\n", "row 5: 'All' looks like a row of totals", {"footer": 2}),
        (CLEAN + "Overall,,390\n", "footer=1", {"footer": 1}),
        (CLEAN.replace("drug,0", "control Total,,200\ndrug,0"), "row 3: 'control Total'", None),
        (CLEAN.replace("drug,0", "Total control,0,120\ndrug,0"), "row 3: 'Total control'", None),
        (CLEAN.replace("drug,0", "#REF!,0"), "row 3: #REF! is a spreadsheet's error", None),
        (CLEAN.replace("\n", ",\u2019\u20ac\n").encode("cp1252"), "`encoding`", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16-le"), "`encoding`", {"encoding": "utf-16-le"}),
        ("", "the file is empty", None),
        ("arm,answer,n\n", "no row of data", None),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, content, cause, settled):
    path = saved(tmp_path, content)
    for function, keys in ((mismeasure.bounds, KEYS), (mismeasure.fit, FIT)):
        with pytest.raises(mismeasure.InputError, match=cause):
            function(path, **keys)
    if settled:
        check(path, **settled)


def test_a_point_in_a_count_is_not_guessed(tmp_path):
    path, keys = saved(tmp_path, "Y;n\n0;3.000\n1;750\n"), {"graph": "Y", "query": "E[Y]", "count": "n"}
    with pytest.raises(mismeasure.InputError, match="thousands"):
        mismeasure.bounds(path, **keys)
    assert mismeasure.bounds(path, decimal=",", **keys).lower == pytest.approx(0.2)


def test_a_late_decimal_is_not_rounded(tmp_path):
    path = saved(tmp_path, "id,Y\n" + "a,1\n" * 150_000 + "b,1.6\n")
    assert mismeasure.bounds(path, graph="Y", query="E[Y]").lower == pytest.approx(1 + 0.6 / 150_001, abs=1e-12)


def test_dressed_numbers_never_become_a_factor():
    with pytest.raises(mismeasure.InputError, match="'10%' is not a finite number"):
        mismeasure.fit({"x": ["10%", "20%", "30%"] * 5, "y": np.arange(15)}, model="y ~ x")


def test_the_order_of_rows_and_columns_and_their_names_change_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    frame = pandas.DataFrame(
        {"A": rng.integers(0, 2, 200), "Y": rng.integers(0, 3, 200), "w": rng.normal(x, 0.5), "y2": rng.normal(x)}
    )
    other = frame.sample(frac=1, random_state=1).iloc[:, ::-1].rename(columns={"A": "zz", "Y": "b b", "w": "reading"})

    def answers(data, a, y, w):
        keys = {"graph": f"{a} -> X -> {y}; X <-> {y}", "latent": {"X": [0, 1, 2]}, "assume": f"P({y} != X) <= 0.1"}
        query = mismeasure.bounds(data, query=f"E[X({a}=1) - X({a}=0)]", **keys).queries[0]
        slope = mismeasure.fit(data, model=f"y2 ~ x\n{w} ~ noisy(x, sd=0.5)", latent=["x"]).parameters["y2.x"]
        return (
            query.lower.value,
            query.upper.value,
            query.confidence.lower,
            query.confidence.upper,
            slope["mean"],
            slope["sd"],
        )

    assert answers(other, "zz", "`b b`", "reading") == pytest.approx(answers(frame, "A", "Y", "w"), abs=1e-4)


def test_a_numbered_header_is_another_column(tmp_path):
    path = saved(tmp_path, "y,Y_1\n0,1\n0,1\n0,1\n1,1\n")
    assert mismeasure.bounds(path, graph="Y", query="E[Y]").lower == 0.25


@pytest.mark.parametrize("column", [np.ma.array([1, 0, 1, 1], mask=[0, 0, 0, 1]), [1, 0, 1, pandas.NA]])
def test_missing_values_in_a_dict_stay_missing(column):
    found = mismeasure.bounds({"Y": column}, graph="Y", query="E[Y]")
    assert (found.lower, found.upper) == pytest.approx((0.5, 0.75))


@pytest.mark.parametrize(
    ("content", "cause"), [("t;n\n0;3.000\n1;500\n", "thousands"), ("t,n\n0,7\n1,3\n,10\n", "totals")]
)
def test_a_fit_checks_its_counts_as_bounds_does(tmp_path, content, cause):
    with pytest.raises(mismeasure.InputError, match=cause):
        mismeasure.fit(saved(tmp_path, content), model="t ~ bernoulli(1)", count="n")


def test_decimal_levels_are_compared_without_rounding_error():
    data = {"Y": [0.3, 0.4, 0.9, 0.3], "Z": [0.4, 0.3, 0.3, 0.3]}
    assert mismeasure.bounds(data, graph="Y; Z", query="P(abs(Y - Z) <= 0.1)").lower == 0.75


@pytest.mark.parametrize("total", ["Total,,400", ",,400"])
def test_a_footer_that_stops_short_of_the_totals_is_refused(tmp_path, total):
    with pytest.raises(mismeasure.InputError, match="from row 5 on with footer=2"):
        mismeasure.bounds(saved(tmp_path, f"{CLEAN}{total}\nSource: a trial,,\n"), footer=1, **KEYS)


@pytest.mark.parametrize("settled", [{"footer": 0}, {"levels": {"Y": ["partial", "total"]}}])
def test_total_can_be_a_level(tmp_path, settled):
    path = saved(tmp_path, "n,Y\n700,partial\n300,total\n")
    assert mismeasure.bounds(path, graph="Y", query="P(Y = 'total')", count="n", **settled).lower == pytest.approx(0.3)


@pytest.mark.parametrize("form", ["file", "comma", "category"])
def test_labels_with_underscores_are_not_numbers(tmp_path, form):
    labels = ["1_1", "1_10", "11_0", "2_1"]
    path = saved(tmp_path, "w;y\n" + "".join(f"{label};1\n" for label in labels))
    data = pandas.DataFrame({"w": pandas.Categorical(labels)}) if form == "category" else path
    with opened(data, Reading(decimal="," if form == "comma" else None), ["w"]) as source:
        table = read_columns(source, {"w": source.find("w")}, {}, [], None)
    assert [table.scales["w"].names[code] for code in table.codes("w")] == labels


@pytest.mark.parametrize(
    ("error", "raised", "words"),
    [
        (RuntimeError("Query interrupted"), KeyboardInterrupt, None),
        (duckdb.InterruptException("Interrupted!"), KeyboardInterrupt, None),
        (RuntimeError("something else"), RuntimeError, "something else"),
        (duckdb.OutOfMemoryException("Out of Memory Error"), mismeasure.InputError, "memory ran out"),
    ],
)
def test_a_query_that_is_cut_short_is_not_blamed_on_the_file(error, raised, words):
    with pytest.raises(raised, match=words), opened(FRAME, Reading(), []):
        raise error


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("id;y\n1;0.125\n2;0,875\n", {"decimal": ","}, "'0.125' has a point"),
        ("y;w\n1;1.200\n0;800\n", {"weight": "w"}, "may mark thousands"),
        ('y,n\n1,"1,000"\n0,800\n', {"count": "n", "decimal": ","}, "comma seems to mark thousands"),
        ('id\ty\tnote\n1\t1\t"hello\n2\t0\tok\n3\t0\tbye"\n4\t1\tx\n', {}, "a quote on line 2 joins 3 lines"),
        ("id,name,y\n1,a,1\n2,b,0\n3,c,2\n,Total,3\n", {}, "row 4: 'Total'"),
        ("y,w\n1,1.5\n0,2.5\n,4\n", {"weight": "w"}, "row 3: this is the sum"),
        ("id,y\n1,1.5\n2,2\n3,4\n4,1\n5,2\n,10.5\n", {}, "row 6: this is the sum"),
        ("g,y,n\na,1,1\na,0,2\na,,3\nb,1,3\nb,0,4\nb,,7\n,,10\n", {"count": "n", "adjust": "g"}, "row of totals"),
        ("s,a,y,n\nAll,All,1,9\nF,All,1,4\nM,All,1,5\nF,x,1,4\nM,x,1,5\n", {"count": "n"}, "row of totals"),
        ("s,y,n\nF,1,10\nF Total,,10\nM,0,50\nM Total,,50\n", {"count": "n"}, r"row of totals\. Remove it\. "),
    ],
)
def test_what_would_change_a_mean_is_refused(tmp_path, content, options, cause):
    with pytest.raises(mismeasure.InputError, match=cause):
        mismeasure.bounds(saved(tmp_path, content), graph="y", query="E[y]", **options)
