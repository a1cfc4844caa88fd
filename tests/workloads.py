"""Workloads for the sample encoder, whose inputs `ids` and `mask` share `batch` and `sequence`."""

import numpy as np

from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.workload import workload_from_rows

INPUTS = tuple(TensorSpec(name, "INT64", ("batch", "sequence")) for name in ("ids", "mask"))


def counted(counts):
    """From {(batch, sequence): count}."""
    return workload_from_rows(INPUTS, np.array(list(counts)), np.array(list(counts.values()), float))


def logged(requests):
    return workload_from_rows(INPUTS, np.array(requests))


def counts_of(workload):
    counts = (workload.shares * (workload.requests or 100)).round().astype(int).tolist()
    return dict(zip(map(tuple, workload.sizes.tolist()), counts, strict=True))
