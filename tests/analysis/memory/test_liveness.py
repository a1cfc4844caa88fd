import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trtlab
from tests import recorded
from trtlab.analysis.memory.buffers import padded_bytes
from trtlab.core.dims.shapes import TensorSpec
from trtlab.core.study.layers import Layer, Tensor
from trtlab.core.study.study_data import StudyData
from trtlab.formats.inspector import parse_inspector

#: Each tensor has a size of its own power of two, so a sum tells exactly which are alive.
SIZES = {"in": 1, "out": 2, **{f"t{index}": 4 << index for index in range(12)}}


def layer(name, reads, writes, kind="kgen", stream=0, **raw):
    ends = [tuple(Tensor(each, (SIZES[each],), "INT8") for each in names) for names in (reads, writes)]
    return Layer(name, 0, kind, *ends, stream=stream, raw=raw)


def study_of(layers):
    return trtlab.Study(
        StudyData("x", inputs=(TensorSpec("in"),), outputs=(TensorSpec("out"),), layers=tuple(layers))
    )


def live(layers):
    return study_of(layers).liveness().activation_bytes.tolist()


def stored(name):
    return trtlab.load(recorded.DATA / "studies" / f"{name}.trtlab")


@st.composite
def graphs(draw, streams=1, most=10):
    """Each layer reads up to three earlier tensors. Most write a new one, and some an old one again."""
    made = []
    layers = []
    for index in range(draw(st.integers(2, most))):
        reads = draw(st.lists(st.sampled_from(["in", *made]), max_size=3))
        target = f"t{index}"
        if made and draw(st.integers(0, 5)) == 0:
            target = draw(st.sampled_from(made))
        made.append(target)
        layers.append(layer(f"L{index}", reads, [target], stream=draw(st.integers(0, streams - 1))))
    return layers


def uses(item):
    return {tensor.name for tensor in item.inputs + item.outputs} - {"in", "out"}


def simulate(trace, size):
    """Allocate at a block's first use and free after its last. `trace` is a list of (order, blocks used)."""
    held = set()
    seen = {}
    for step, (order, blocks) in enumerate(trace):
        held |= blocks
        seen.setdefault(order, set()).update(held)
        held = {block for block in held if any(block in later for _, later in trace[step + 1 :])}
    return [sum(map(size, {block[0] for block in seen[order]})) for order in sorted(seen)]


@given(graphs())
def test_against_a_simulated_allocator(layers):
    trace = [(order, {(name,) for name in uses(item)}) for order, item in enumerate(layers)]
    assert live(layers) == simulate(trace, SIZES.get)


@given(graphs(), st.data())
def test_no_ops_against_a_simulated_allocator(layers, data):
    """A no-op makes a second name for a block, which its later readers then use."""
    at = data.draw(st.integers(0, len(layers) - 1))
    source = layers[at].outputs[0]
    alias = Tensor("alias", source.dims, source.dtype)

    def renamed(item):
        inputs = tuple(alias if tensor == source else tensor for tensor in item.inputs)
        return Layer(item.name, 0, item.type, inputs, item.outputs)

    changed = [
        *layers[: at + 1],
        Layer("same", 0, "NoOp", (source,), (alias,)),
        *map(renamed, layers[at + 1 :]),
    ]
    blocks = [{(name,) for name in uses(item)} for item in layers]
    assert live(changed) == simulate(
        list(enumerate([*blocks[: at + 1], set(), *blocks[at + 1 :]])), SIZES.get
    )


@given(graphs(), st.data())
def test_a_loop_against_three_simulated_turns(layers, data):
    end = data.draw(st.integers(1, len(layers)))
    start = data.draw(st.integers(0, end - 1))
    layers = [*layers[:end], layer("back", [], [], "cjmp", JumpTargetThen=layers[start].name), *layers[end:]]
    body = range(start, end + 1)
    outside = set().union(*(uses(item) for order, item in enumerate(layers) if order not in body))
    trace = [(order, None) for order in range(start)]
    trace += [(order, turn) for turn in range(3) for order in body]
    trace += [(order, None) for order in range(end + 1, len(layers))]
    blocks = [
        (order, {(name, None if name in outside else turn) for name in uses(layers[order])})
        for order, turn in trace
    ]
    assert live(layers) == simulate(blocks, SIZES.get)


@settings(max_examples=120)
@given(graphs(streams=3, most=7))
def test_streams_against_every_possible_state(layers):
    """A block is alive beside a main layer if, in some legal state, a use has begun and one has not ended."""
    count = len(layers)
    lanes = [item.stream for item in layers]
    needs = [
        {
            other
            for other in range(order)
            if lanes[other] == lanes[order] or set(layers[other].outputs) & set(layers[order].inputs)
        }
        for order in range(count)
    ]
    alive = [set() for _ in layers]
    for flags in itertools.product((False, True), repeat=count):
        done = {order for order in range(count) if flags[order]}
        if all(needs[order] <= done for order in done):
            running = {order for order in set(range(count)) - done if needs[order] <= done}
            begun = set().union(*(uses(layers[order]) for order in done | running))
            unended = set().union(*(uses(layers[order]) for order in range(count) if order not in done))
            for order in running:
                alive[order] |= begun & unended
    main = max(lanes, key=lanes.count)
    got = live(layers)
    for order in (order for order in range(count) if lanes[order] == main):
        assert got[order] == sum(SIZES[name] for name in alive[order])


def test_a_signal_and_a_wait_bound_a_side_stream():
    def at_each_main_layer(*fence):
        layers = [
            layer("a", ["in"], ["t0"]),
            layer("b", ["t0"], ["t1"]),
            *fence,
            layer("side", ["in"], ["t2"], stream=1),
            layer("c", ["t1", "t2"], ["out"]),
        ]
        return live(layers)[:2]

    assert at_each_main_layer() == [4 + 16, 4 + 8 + 16]
    fence = layer("s", [], [], "signal", EventId=1), layer("w", [], [], "wait", stream=1, EventId=1)
    assert at_each_main_layer(*fence) == [4, 4 + 8]


def test_a_loop_is_found_where_the_inspector_names_no_target():
    layers = [
        layer("invariant", ["in"], ["t0"]),
        layer("start", ["in"], ["t1"]),
        layer("mix", ["t0", "t1"], ["t2"]),
        layer("step", ["t2"], ["t1"]),
        layer("back", [], [], "cjmp"),
        layer("end", ["t1"], ["out"]),
    ]
    assert live(layers) == [4, 12, 28, 28, 12, 8]


def test_the_peak_the_saving_and_io_that_is_never_freed():
    study = study_of(
        [
            layer("weights", [], ["t9"], "Constant"),
            layer("a", ["in", "t9"], ["t0"]),
            layer("b", ["t0"], ["t1"]),
            layer("c", ["t1"], ["t2"]),
            layer("d", ["t2"], ["out"]),
        ]
    )
    frame = study.liveness()
    assert frame.live_bytes.tolist() == [3, 7, 15, 27, 19]
    assert [frame.attrs[key] for key in ("peak_bytes", "peak_order", "keep_all_bytes", "saving_bytes")] == [
        27,
        3,
        31,
        4,
    ]
    assert set(study.lifetimes().query("at_peak").name) == {"in", "out", "t1", "t2"}


def test_slices_of_one_tensor_take_the_size_of_the_whole():
    half = Tensor("t", (1, 4), "FP32")
    whole = Tensor("t", (2, 4), "FP32")
    assert (
        live([Layer("a", outputs=(half,)), Layer("b", outputs=(half,)), Layer("c", inputs=(whole,))])
        == [32] * 3
    )


@pytest.mark.parametrize(
    ("dims", "dtype", "layout", "size"),
    [
        ((2, 3, 5, 5), "FP32", "Row major linear FP32", 600),
        ((2, 3, 5, 5), "FP16", "Two wide channel vectorized row major FP16 format", 400),
        ((2, 3, 5, 5), "INT8", "Thirty-two wide channel vectorized row major Int8 format", 1600),
        ((2, 9, 5, 5), "FP16", "Channel major FP16 format where channel % 8 == 0", 1600),
        ((2, 3, 2, 5, 5), "FP16", "Channel major FP16 format where channel % 8 == 0", 1600),
        ((2, 3, 5, 5), "INT8", "(NC32HW32) Vectorized format", 1600),
        ((2, 3, 5, 5), "FP16", "(NHWC) Channel major format", 300),
        ((3, 5), "INT4", None, 8),
        ((-1, 3, 5, 5), "FP16", "Two wide channel vectorized row major FP16 format", None),
    ],
)
def test_padding_and_sub_byte_types(dims, dtype, layout, size):
    assert padded_bytes(dims, dtype, layout) == size


def test_unknown_dims_leave_the_totals_missing_and_say_how_to_find_them():
    frame = trtlab.Study(StudyData("x", layers=recorded.layers("rtx1.6-resnet50"))).liveness()
    assert frame.live_bytes.isna().all()
    assert (frame.attrs["peak_bytes"], frame.attrs["known_share"]) == (None, 0)
    assert "concrete_dims=True" in frame.attrs["note"]
    assert stored("rtx-names-only").liveness().live_bytes.isna().all()


def test_a_real_loop_keeps_what_each_turn_reads():
    blocks = stored("rtx-traced-loop").lifetimes().set_index("name")
    assert list(blocks.loc["before.1_myl0", ["last_read_by", "live_until"]]) == [8, 13]
    assert list(blocks.filter(like="^late.", axis=0).iloc[0][["live_from", "live_until"]]) == [8, 9]


def test_the_arm_of_a_real_branch_that_did_not_run_stays_unknown():
    blocks = stored("rtx-traced-branch").lifetimes()
    assert [name[-13:] for name in blocks[blocks.size_bytes.isna()].name] == ["then^a.3_myl0"]


def test_a_real_u_net_peaks_where_its_widest_skip_joins():
    frame = stored("rtx-traced-unet").liveness()
    # The first block's 32 channels and the upsampled 64, at a quarter of the size, become 96.
    assert frame.attrs["peak_activation_bytes"] == math.prod((3, 80, 208)) * (32 + 64 // 4 + 96) * 2
    assert "ResiConc" in frame.name[frame.attrs["peak_order"]]


def test_on_tensorrt_8_the_peak_stays_under_tensorrts_own_figure():
    row = stored("tensorrt-resnet50").ledger().iloc[-1]
    assert 0.5 < row.live_peak_bytes / row.activation_bytes <= 1
    assert "Myelin" in stored("tensorrt-bert-base").liveness().attrs["note"]


def test_every_static_engine_of_the_corpus_has_a_peak(corpus):
    engines = [parse_inspector(path.read_text(encoding="utf-8")) for path in corpus.glob("*/graph.*")]
    frames = [trtlab.Study(StudyData("x", layers=layers)).liveness() for layers in engines if layers[0].type]
    assert len(frames) >= 10
    assert all(0 < frame.attrs["peak_bytes"] <= frame.attrs["keep_all_bytes"] for frame in frames)
