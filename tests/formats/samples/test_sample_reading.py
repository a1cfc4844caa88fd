import itertools
import pickle
import tracemalloc

import numpy as np
import pytest

from trtlab import InputError
from trtlab.formats.samples import reading
from trtlab.formats.samples.arrays import NotAnArray
from trtlab.formats.samples.reading import Samples, open_samples

X = np.ones((2, 3), np.float32)


def test_a_generator_is_read_once_and_may_reuse_its_buffer():
    def fill():
        buffer = np.zeros(2)
        for value in range(3):
            buffer[:] = value
            yield {"x": buffer}

    samples = open_samples(fill())
    assert [samples[index]["x"][0] for index in (2, 0, 1, 0)] == [2, 0, 1, 0]
    assert open_samples(samples) is samples and not samples.is_single


def test_a_large_iterable_does_not_stay_in_memory():
    tracemalloc.start()
    try:
        samples = open_samples({"x": np.full(1 << 20, index, np.float32)} for index in range(50))
        assert samples[49]["x"][-1] == 49
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 20 << 20


def test_an_endless_iterable_meets_a_limit(monkeypatch):
    with pytest.raises(InputError, match=r"more than 10,000 samples.*islice"):
        len(open_samples(itertools.repeat({"x": X})))
    monkeypatch.setattr(reading, "MAX_SAMPLE_BYTES", 10 * X.nbytes)
    with pytest.raises(InputError, match=r"calibration passes the limit of .* at sample 10"):
        len(open_samples(itertools.repeat({"x": X}), "calibration"))


def test_an_iterator_that_failed_is_not_taken_up_where_it_stopped():
    samples = open_samples({"x": 1 // divisor} for divisor in (1, 0, 1))
    with pytest.raises(InputError, match=r"Sample 1 of inputs could not be read\. ZeroDivisionError"):
        len(samples)
    with pytest.raises(InputError, match="stopped partway"):
        len(samples)


def test_a_folder_gives_its_files_by_name_and_travels_without_them(tmp_path):
    np.savez(tmp_path / "b.npz", x=2 * X, meta=np.array([{}]))
    np.savez(tmp_path / "a.npz", X)
    (tmp_path / "._a.npz").write_text("left by macOS")
    (tmp_path / "README.txt").write_text("notes")
    samples = open_samples(tmp_path)
    digest = samples.digest()
    sent = pickle.dumps(samples)
    (tmp_path / "b.npz").write_bytes(b"PK cut off")
    with pytest.raises(InputError, match=r"Sample b\.npz of inputs: Cannot read"):
        samples[1]
    received = pickle.loads(sent)
    assert [received.name(0), received.name(1), received.digest()] == ["a.npz", "b.npz", digest]
    assert list(received[0]) == [0] and isinstance(received[1]["meta"], NotAnArray)


@pytest.mark.parametrize(
    ("given", "count"),
    [
        ({"x": X}, None),
        (X, None),
        ((X, X), None),
        ([X, np.ones(2)], None),
        ([X, X], 2),
        ([{"x": X}], 1),
        ([(X, X)] * 3, 3),
    ],
)
def test_one_sample_is_told_from_many(given, count):
    samples = open_samples(given)
    assert (samples.is_single, len(samples)) == (count is None, count or 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "inputs is empty"),
        (3, "must be a dict of arrays"),
        ([{"x": X}, 7], "Sample 1 of inputs: A sample must be a dict"),
    ],
)
def test_what_is_no_data_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        open_samples(given).digest()


def test_a_folder_without_samples_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no \.npz files"):
        len(open_samples(tmp_path))


def test_prepare_sees_each_sample_as_it_was_given():
    samples = Samples(iter([(X, 1), (X, 2)]), prepare=lambda item: {"x": item[0] * item[1]})
    assert samples[1]["x"][0, 0] == 2 and samples.first()[1] == 1


@pytest.mark.slow
def test_a_data_loader_of_tensors_that_numpy_cannot_take():
    torch = pytest.importorskip("torch")
    images = torch.arange(12, dtype=torch.bfloat16).reshape(6, 2).requires_grad_()
    loader = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(images, torch.arange(6)), batch_size=4
    )
    samples = open_samples(loader)
    assert [samples[1][0].tolist(), samples[1][1].tolist()] == [[[8, 9], [10, 11]], [4, 5]]
    assert open_samples(next(iter(loader))).is_single
