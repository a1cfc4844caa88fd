import gzip

import numpy as np
import pandas as pd
import pytest

from tests.workloads import INPUTS, counts_of
from trtlab import InputError
from trtlab.core.dims.shapes import TensorSpec
from trtlab.formats.workload.reading import read_workload

COUNTS = {(1, 32): 1200, (8, 128): 30}
PLAIN = "batch,sequence,count\n1,32,1200\n8,128,30\n"
FRAME = pd.DataFrame({"batch": [1, 8], "sequence": [32, 128], "count": [1200, 30]})
SAVED = {
    "plain": PLAIN,
    "mark and CRLF": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "Excel in German": "sep=;\nBatch;Sequence;Count\n1;32,0;1.200\n8;128;30\n;;\nTotal;;1.230\n",
    "titles and gaps": f"Shapes by batch, May\n# exported\n\n{PLAIN}\n,,\n",
    "thousands": 'batch,sequence,count\n1,32,"1,200"\n8.0,128,3E1\n',
    "two files joined": "batch,sequence,count\n1,32,1000\n8,128,30\nbatch,sequence,count\n1,32,200\n4,4,0",
    "spaces": "batch  sequence  count\n    1        32   1200\n    8       128     30\n",
    "usual names": ",batch_size,seq_len,requests\n0,1,32,1200\n1,8,128,30\n",
    "quoted shapes": 'shape,count\n"ids:1x32,mask:1x32",1200\n"ids:8x128,mask:8x128",30\n',
    "unquoted shapes": "time,shape,count\n10:00,ids:1x32,mask:1x32,1200\n10:01,ids:8x128,mask:8x128,30\n",
    "no header": "ids:1x32,mask:1x32,1200\nids:8x128,mask:8x128,30\n",
    "uniq -c": "   1200 ids:1x32,mask:1x32\n     30 ids:8x128,mask:8x128\n",
    "by input": 'ids,count\n"torch.Size([1, 32])",1200\n8x128,30\n',
    "JSON Lines": '{"batch": 1, "sequence": 32, "count": 1200}\n\n{"count": 30, "batch": 8, "sequence": 128}',
    "JSON by input": '{"ids": [1, 32], "count": 1200, "ms": NaN}\n{"ids": [8, 128], "count": 30}\n',
    "JSON nested": '{"shapes": {"ids": [1, 32]}, "count": 1200}\n{"shapes": "ids:8x128", "count": 30}\n',
    "JSON array": FRAME.to_json(orient="records", indent=2),
}


@pytest.fixture
def read(tmp_path):
    def read(content, inputs=INPUTS):
        (path := tmp_path / "seen").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_workload(path, inputs)

    return read


@pytest.mark.parametrize("kind", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, kind):
    workload = read(SAVED[kind])
    assert (counts_of(workload), workload.requests, workload.order) == (COUNTS, 1230, None)


@pytest.mark.parametrize(
    "given",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype(float),
        FRAME.set_index(["batch", "sequence"])["count"],
        FRAME.to_dict("records"),
        pd.DataFrame({"ids": [np.array([1, 32]), np.array([8, 128])], "count": [1200, 30]}),
        ["ids:1x32"] * 1200 + ["mask:8x128"] * 30,
    ],
)
def test_frames_and_lists(given):
    assert counts_of(read_workload(given, INPUTS)) == COUNTS


def test_a_thousands_separator_in_a_rate_is_not_a_decimal_comma(read):
    assert read('batch,sequence,qps\n1,32,"1,500"\n8,128,500\n').shares.tolist() == [0.75, 0.25]
    assert read("batch;sequence;qps\n1;32;1,500\n8;128;0,5\n").shares.tolist() == [0.75, 0.25]


def test_shares_give_no_number_of_requests(read):
    workload = read("batch;sequence;share\n1;32;75,0%\n8;128;0,25\n")
    assert workload.requests is None and workload.shares.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("lengths", "is_log"),
    [
        ([8, 64, 8, 8, 64], True),
        ([8, 8, 16, 64, 64], False),
        ([64, 64, 8, 8, 16], False),
        ([8, 64, 16], False),
    ],
)
def test_sorted_or_grouped_rows_are_not_an_order_of_arrival(lengths, is_log):
    workload = read_workload(pd.DataFrame({"batch": 1, "sequence": lengths}), INPUTS)
    assert (workload.order is not None) == is_log


def test_guesses_and_unused_columns_are_told(read):
    guess, unused = read("batch,seq_len,Anzahl\n1,32,5\n").notices
    assert '"seq_len" was taken for the dim "sequence"' in guess
    assert '"Anzahl"' in unused and "Each row is one request" in unused


def test_a_dim_may_have_a_counts_name_and_a_shape_tensor_takes_values(read):
    workload = read("N,count\n4,7\n", [TensorSpec("x", "FP32", ("N", 3))])
    assert counts_of(workload) == {(4,): 7}
    inputs = [TensorSpec("x", "FP32", ("n", 32)), TensorSpec("to", "INT64", (2,), is_shape_tensor=True)]
    assert counts_of(read("x:2x32,to:-1x8\n", inputs)) == {(2, -1, 8): 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("batch,count\n1,2\n", 'no size for "sequence": its columns are "batch", "count"'),
        ("1,32\n8,64\n", 'no size for "batch", "sequence"'),
        ("batch,sequence\n", "has no requests"),
        ("\n \n", "has no requests"),
        ("[]", "has no requests"),
        ("title\n\nbatch,sequence\n1,32\n\n1,\n", 'line 6, "sequence": the value is missing'),
        ("batch,sequence\n1,32.5\n", "line 2, \"sequence\": '32.5' is not a whole number"),
        ("batch,sequence\n#REF!,8\n1,8\n", "'#REF!' is not a whole number"),
        ("batch,sequence\n1,-3\n", "-3 is not a size"),
        ("batch;sequence\n1;8.000\n", "8.000 may mean 8 or 8000"),
        ("batch,sequence,count\n1,32,1,200\n", "line 2 has 4 cells"),
        ("batch,sequence,count\n1,32,-1\n", "line 2: a count cannot be negative"),
        ("batch,sequence,count\n1,32,0\n", "Every count"),
        ("batch,batch,sequence\n1,2,3\n", '2 columns called "batch"'),
        ("ids,mask\n1x32,1x64\n", '"sequence" is both 32 and 64'),
        ("shape\nidz:1x32\n", 'line 2, "shape": .*Did you mean "ids"'),
        ('{"batch": 1, "sequence": 8}\n{"batch": 1, "seq', "line 2 is not JSON"),
        (b"PK\x03\x04 a workbook", "is not text. Save it as CSV"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_static_model_and_a_wrong_type_are_refused():
    with pytest.raises(InputError, match="no dynamic dims"):
        read_workload(FRAME, [TensorSpec("x", "FP32", (1, 3))])
    with pytest.raises(InputError, match="cannot be a int"):
        read_workload(3, INPUTS)
