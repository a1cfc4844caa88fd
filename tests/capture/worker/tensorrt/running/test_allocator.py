import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from trtlab.capture.worker.tensorrt.running.allocator import Allocator

STREAM = 0x5600


@pytest.mark.parametrize("last_two", [(0, STREAM), (STREAM, 0)], ids=["as documented", "as called"])
def test_a_block_that_is_freed_at_each_run_is_used_again(last_two):
    addresses = itertools.count(4096, 4096)
    freed = []
    meter = SimpleNamespace(allocate=lambda _: next(addresses), free=freed.append, step=nullcontext)
    allocator = Allocator(object, meter)
    weights = allocator.callbacks.allocate_async(1000, 256, *last_two)
    assert allocator.finish_loading() == 1000
    blocks = set()
    for _ in range(5):
        blocks.add(block := allocator.callbacks.allocate_async(64, 256, *last_two))
        assert allocator.callbacks.deallocate_async(block, STREAM)
    assert (len(blocks), freed) == (1, [])
    allocator.trim()
    assert freed == list(blocks) != [weights]


def test_calls_from_several_threads_reach_the_meter_one_at_a_time():
    addresses = itertools.count(4096, 4096)
    inside = []
    crowds = []

    @contextmanager
    def step(name):
        inside.append(name)
        time.sleep(0.001)
        crowds.append(len(inside))
        yield
        inside.pop()

    meter = SimpleNamespace(allocate=lambda _: next(addresses), free=lambda _: None, step=step)
    allocator = Allocator(object, meter)
    with ThreadPoolExecutor(4) as pool:
        blocks = list(pool.map(lambda _: allocator.callbacks.allocate(100, 256, 0), range(16)))
        assert all(pool.map(allocator.callbacks.deallocate, blocks[:6]))
    assert (allocator.finish_loading(), set(crowds)) == (1000, {1})
