"""Workloads pasted from what databases and data frames print."""

import pandas as pd
import pytest

from tests.workloads import INPUTS, counts_of
from trtlab import InputError
from trtlab.core.dims.shapes import TensorSpec
from trtlab.formats.workload.reading import read_workload

COUNTS = {(1, 32): 1200, (1, 64): 7, (8, 128): 30}
FRAME = pd.DataFrame({"batch": [1, 1, 8], "sequence": [32, 64, 128], "count": [1200, 7, 30]})
SPACED = FRAME.rename(columns={"batch": "batch size", "sequence": "seq len"})
TIMED = FRAME.assign(time=pd.Timestamp("2024-05-01 10:00:01"), host=["a b", "c", "d e f"])
GROUPED = FRAME.set_index(["batch", "sequence"])
PSQL = """\
 batch | sequence | count
-------+----------+-------
     1 |       32 |  1200
     1 |       64 |     7
     8 |      128 |    30
(3 rows)
"""
MYSQL = """\
mysql> select batch, sequence, count(*) from log group by 1, 2;
+-------+----------+----------+
| batch | sequence | count(*) |
+-------+----------+----------+
|     1 |       32 |     1200 |
|     1 |       64 |        7 |
|     8 |      128 |       30 |
+-------+----------+----------+
3 rows in set (0.00 sec)

mysql>
"""
DUCKDB = """\
┌───────┬──────────┬──────────────┐
│ batch │ sequence │ count_star() │
│ int64 │  int64   │    int64     │
├───────┼──────────┼──────────────┤
│     1 │       32 │         1200 │
│     1 │       64 │            7 │
│     8 │      128 │           30 │
├───────┴──────────┴──────────────┤
│ 3 rows                3 columns │
└─────────────────────────────────┘
"""
POLARS = """\
shape: (3, 3)
┌───────┬──────────┬───────┐
│ batch ┆ sequence ┆ count │
│ ---   ┆ ---      ┆ ---   │
│ i64   ┆ i64      ┆ u32   │
╞═══════╪══════════╪═══════╡
│ 1     ┆ 32       ┆ 1200  │
│ 1     ┆ 64       ┆ 7     │
│ 8     ┆ 128      ┆ 30    │
└───────┴──────────┴───────┘
"""
PRINTS = {
    "psql": PSQL,
    "psql with its query": f"db=# select\n  batch, sequence, count\nfrom t;\n{PSQL}\nTime: 0.5 ms\ndb=# ",
    "psql unaligned": "batch|sequence|count\n1|32|1200\n1|64|7\n8|128|30\n(3 rows)\n",
    "MySQL": MYSQL,
    "DuckDB": DUCKDB,
    "Polars": POLARS,
    "sqlite's columns": "batch size  sequence  count\n----------  --------  -----\n"
    "1           32        1200 \n1           64        7    \n8           128       30   \n",
    "Markdown": "## Traffic\n\n| **batch** | sequence | count |\n|:-:|--:|-|\n| 1 | 32 | 1,200 |\n"
    "| 1 | 64 | 7 |\n| 8 | 128 | **30** |\n| **Total** | | 1,237 |\n",
    "Markdown of shapes": "shape | count\n-|-\n`ids:1x32,mask:1x32` | 1200\nids:1x64 | 7\nids:8x128 | 30",
    "pandas": FRAME.to_string(),
    "pandas in a fence": f"```\n{FRAME}\n\n[3 rows x 3 columns]\n```",
    "pandas without its indent": FRAME.to_string().strip(),
    "pandas without an index": FRAME.to_string(index=False),
    "spaces in headings": SPACED.to_string(),
    "spaces in headings, and no index": SPACED.to_string(index=False),
    "a space in one heading": FRAME.rename(columns={"batch": "batch size"}).to_string(),
    "a space in one heading, and no indent": FRAME.rename(columns={"batch": "batch size"})
    .to_string()
    .strip(),
    "spaces in values": TIMED.to_string(),
    "a time first": TIMED[["time", "batch", "sequence", "count"]].to_string(),
    "a time as the index": TIMED.set_index("time").to_string(),
    "a named index": FRAME.set_index("batch").to_string(),
    "two levels": GROUPED.to_string(),
    "two levels, and no indent": GROUPED.to_string().strip(),
    "bars, and a space in a heading": PSQL.replace("sequence", " seq len"),
    "a Series": repr(GROUPED["count"]),
    "a Series with no footer": GROUPED["count"].to_string(),
    "lists": pd.DataFrame({"ids": [[1, 32], [1, 64], [8, 128]], "count": FRAME["count"]}).to_string(),
    "R": "  batch sequence count\n1     1       32  1200\n2     1       64     7\n3     8      128    30\n",
    "one space": "batch sequence count\n1 32 1200\n1 64 7\n8 128 30\n",
    "an input's name in its column": "ids,count\nids:1x32,1200\nids:1x64,7\nids:8x128,30\n",
}
LONG = pd.DataFrame({"batch": 1, "sequence": range(1, 101)})
WIDE = FRAME.assign(**{f"a_long_heading_{index}": 0 for index in range(9)})
REFUSED = {
    "rows left out": (LONG.to_string(max_rows=10), "line 7: this print leaves out part of the table"),
    "a Series cut": (LONG.value_counts().to_string(max_rows=10), "leaves out part of the table"),
    "columns left out": (WIDE.to_string(max_cols=4), "leaves out some columns"),
    "wrapped": (WIDE.to_string(line_width=80), "wraps its columns"),
    "DuckDB cut": (DUCKDB.replace("3 rows          ", "9 rows (3 shown)"), "leaves out part"),
    "Spark cut": (PSQL.replace("(3 rows)", "only showing top 3 rows"), "leaves out part"),
    "half copied": (PSQL.replace("(3 rows)", "(40 rows)"), "says that it has 40 rows, but holds 3"),
    "a value cut": (pd.DataFrame({"shape": ["ids:1x32,mask:1x32"]}).to_string(max_colwidth=12), "cut short"),
    "a Series, or a frame with no indent": ("batch\n4    1200\n8      30\n", "more columns than headings"),
    "psql expanded": ("-[ RECORD 1 ]--\nbatch    | 1\nsequence | 32\n", "a line for each value"),
    "MySQL vertical": ("****** 1. row ******\n   batch: 1\nsequence: 32\n", "a line for each value"),
    "sqlite's lines": ("   batch = 1\nsequence = 32\n", "a line for each value"),
    "sqlite's default": ("1|32|1200\n8|128|30\n", "it has no header"),
    "a null": (PSQL.replace("64", "  "), 'line 4, "sequence": the value is missing'),
    "a NaN": (FRAME.where(FRAME != 64).to_string(), "line 3, \"sequence\": 'NaN' is not a whole number"),
    "a colon in dims": ("ids,count\n8x:28,5\n", "line 2, \"ids\": .*'8x:28' must be made of whole numbers"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, inputs=INPUTS):
        (tmp_path / "pasted").write_text(text, encoding="utf-8")
        return read_workload(tmp_path / "pasted", inputs)

    return read


@pytest.mark.parametrize("kind", PRINTS)
def test_a_printed_table_is_read(read, kind):
    assert counts_of(read(PRINTS[kind])) == COUNTS


@pytest.mark.parametrize(
    "text",
    [
        pd.DataFrame({"batch": [4, 4, 16]}).to_string(),
        repr(pd.DataFrame({"batch": [4, 4, 16]})["batch"].value_counts()),
        " batch\n-------\n     4\n     4\n    16\n(3 rows)\n",
        "| batch |\n|---|\n| 4 |\n| 4 |\n| 16 |\n",
    ],
)
def test_a_print_of_one_dim_is_read(read, text):
    assert counts_of(read(text, [TensorSpec("x", "FP32", ("batch", 3))])) == {(4,): 2, (16,): 1}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_print_that_cannot_be_read_is_refused_with_its_cause(read, kind):
    text, message = REFUSED[kind]
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_guess_at_the_column_of_counts_is_told(read):
    assert read(PSQL).notices == read(DUCKDB).notices == ()
    assert read("batch,sequence,n\n1,32,5\n").notices == (
        'The column "n" was taken for each row\'s count of requests.',
    )
    assert '"weight" was taken for each row\'s share' in read("batch,sequence,weight\n1,32,5\n").notices[0]
    assert '"(no heading)" was taken' in read(GROUPED["count"].to_string()).notices[0]
