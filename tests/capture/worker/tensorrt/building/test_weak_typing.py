"""Constraints and ranges on networks from a real parser.

TensorRT-RTX parses with no GPU, but has no weak typing. So its layers and tensors are wrapped in objects that
take the calls of TensorRT 8.6 and 10, and remember them.
"""

from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest

import trtlab
from tests import models, overflowing, typed_models
from trtlab.capture.shared.protocol import BuildRequest
from trtlab.capture.worker.tensorrt.building.network_types import NetworkTypes
from trtlab.capture.worker.tensorrt.building.network_typing import choose_typing
from trtlab.capture.worker.tensorrt.building.preparation import prepare_model
from trtlab.capture.worker.tensorrt.building.weak_typing.kept_layers import layers_of_nodes
from trtlab.capture.worker.tensorrt.callbacks import Log
from trtlab.core.dims.default_profile import default_profile
from trtlab.core.options.conflicts import check_building
from trtlab.network.conversion.parsed_names import parsed_names
from trtlab.network.signature import model_inputs
from trtlab.network.strong_typing import model_types

OBEY = "OBEY_PRECISION_CONSTRAINTS"
MIXED = """g (float[n, 4] x) => (float[n, 2] y, int64[n, 2] indices, float[n, 4] z)
    <float[4, 4] w = {1,2,3,4,5,6,7,8,1,2,3,4,5,6,7,8}, float[4] b = {1,2,3,4}, int64[1] k = {2}> {
    product = Gemm<alpha = 2.0>(x, w, b)
    dims = Shape(product)
    twice = Add(dims, dims)
    half = Sub(twice, dims)
    shaped = Reshape(product, half)
    y, indices = TopK(shaped, k)
    z = Relu(shaped)
}"""


class WeakTensor:
    def __init__(self, real):
        self._real = real
        self.dtype = real.dtype
        self.dynamic_range = None

    def __getattr__(self, name):
        return getattr(self._real, name)

    def set_dynamic_range(self, low, high):
        self.dynamic_range = (low, high)
        return True


class WeakLayer:
    def __init__(self, real, wrap, fp32):
        self.name = real.name
        self.type = real.type
        self.num_inputs = real.num_inputs
        self.num_outputs = real.num_outputs
        self.get_input = lambda index: wrap(real.get_input(index))
        self.get_output = lambda index: wrap(real.get_output(index))
        self.output_types = {}
        self.given_precision = None
        self._default = fp32

    @property
    def precision(self):
        return self._default

    @precision.setter
    def precision(self, data_type):
        self.given_precision = data_type.name

    def set_output_type(self, index, data_type):
        self.output_types[index] = data_type.name


class WeakNetwork:
    def __init__(self, trt, real):
        self.tensors = {}
        self.layers = [WeakLayer(real[index], self._wrap, trt.float32) for index in range(real.num_layers)]
        self.num_layers = real.num_layers
        self.num_inputs = real.num_inputs
        self.num_outputs = real.num_outputs
        self.get_layer = self.layers.__getitem__
        self.get_input = lambda index: self._wrap(real.get_input(index))
        self.get_output = lambda index: self._wrap(real.get_output(index))

    def _wrap(self, real):
        return real and self.tensors.setdefault(real.name, WeakTensor(real))

    def precisions(self):
        return {layer.name: layer.given_precision for layer in self.layers if layer.given_precision}


@pytest.fixture(scope="module")
def trt():
    return pytest.importorskip("tensorrt_rtx")


@pytest.fixture(scope="module")
def log(trt):
    return Log(trt)


@pytest.fixture(scope="module")
def builder(trt, log):
    return trt.Builder(log.logger)


@pytest.fixture
def parse(trt, log, builder):
    parsers = []

    def run(path):
        network = builder.create_network(0)
        parsers.append(trt.OnnxParser(network, log.logger))
        assert parsers[-1].parse_from_file(str(path))
        return network

    return run


def request_for(model, path=Path("m.onnx"), capability=None, **options):
    settings, runner_options = check_building(options)
    inputs = model_inputs(model)
    return BuildRequest(
        *("m", path, inputs, (default_profile(inputs),), settings, path.with_name("m.engine")),
        calibration_cache=runner_options.get("calibration_cache"),
        compute_capability=capability,
        **model_types(model)._asdict(),
    )


@pytest.fixture
def apply(trt, log, builder, parse, tmp_path):
    """Do all that a build does about types. Gives the network, the config and the record."""

    def run(model, release=10, calibrator=None, **options):
        onnx.save(model, tmp_path / "m.onnx")
        request = request_for(model, tmp_path / "m.onnx", **options)
        flags = SimpleNamespace(**{name: name for name in ("FP16", "BF16", "INT8", OBEY)})
        module = SimpleNamespace(**vars(trt) | {"BuilderFlag": flags, "IInt8EntropyCalibrator2": object})
        api = SimpleNamespace(trt=module, has_precision_flags=True, has_strong_types=release > 8)
        prepared = prepare_model(api, request)
        network = WeakNetwork(trt, parse(prepared.model))
        config = SimpleNamespace(flags=[], profiles=[], int8_calibrator=calibrator)
        config.set_flag = config.flags.append
        config.set_calibration_profile = config.profiles.append
        types = NetworkTypes(api, log, request, prepared)
        types.apply(builder, network, config)
        types.fill_in_ranges(network, config)
        return network, config, types

    return run


@pytest.mark.parametrize("name", ["encoder", "resnet"])
def test_each_node_gets_the_layers_that_the_parser_says_are_its(parse, tmp_path, name):
    onnx.save(trtlab.sample_model(name), tmp_path / "m.onnx")
    names = parsed_names(tmp_path / "m.onnx", tmp_path / "spare.onnx")
    network = parse(names.model)
    nodes = sorted(names.by_layer)
    for chosen in (nodes[::2], nodes[1::3]):
        labels = {f"[ONNX Layer: {node}]" for node in chosen}
        expected = {layer.name for layer in network if layer.metadata in labels}
        found = layers_of_nodes(network, names, set(chosen))
        assert {layer.name for layer in found if layer.metadata} == expected != set()


def test_all_of_a_kept_nodes_layers_are_constrained_and_no_others(apply):
    network, config, types = apply(models.parse(MIXED), precision="fp16", keep_fp32="Gemm")
    kept = [layer for layer in network.layers if layer.given_precision]
    kinds = [layer.type.name for layer in kept]
    assert (kinds.count("MATRIX_MULTIPLY"), kinds.count("ELEMENTWISE"), kinds.count("CONSTANT")) == (1, 2, 3)
    assert all((layer.given_precision, layer.output_types) == ("FLOAT", {0: "FLOAT"}) for layer in kept)
    assert types.fp32_layers == tuple(layer.name for layer in kept)
    assert (config.flags, types.precision_flags, types.notices) == ([OBEY], ("FP16", OBEY), [])


def test_layers_on_integers_are_left_alone_and_io_types_hold(apply):
    network, _, _ = apply(models.parse(MIXED), precision="fp16", keep_fp32="*", io_precision={"z": "fp16"})
    assert {"shaped_node", "y_node", "z_node"} <= set(network.precisions())
    assert not {"dims_node", "twice_node", "half_node"} & set(network.precisions())
    by_name = {layer.name: layer for layer in network.layers}
    assert 1 not in by_name["y_node"].output_types
    assert (by_name["z_node"].output_types, network.tensors["z"].dtype.name) == ({}, "HALF")


def test_one_call_of_a_function_is_kept(apply):
    text = """g (float[2] x) => (float[2] y) { a = local.Norm(x)\n y = local.Norm(a) }
        <domain: "local", opset_import: ["" : 17]> Norm (i) => (o) { h = Abs(i)\n o = Sqrt(h) }"""
    network, _, types = apply(
        models.parse(text, '"" : 17, "local" : 1'), precision="fp16", keep_fp32="y_node"
    )
    assert [layer.given_precision for layer in network.layers] == [None, None, "FLOAT", "FLOAT"]
    assert types.fp32_layers == ()


def test_keep_fp32_with_nothing_lower_constrains_nothing_and_says_so(apply):
    network, config, types = apply(models.parse(MIXED), keep_fp32="Gemm")
    assert (network.precisions(), config.flags) == ({}, [])
    assert "has no effect" in types.notices[0]


@pytest.mark.parametrize(("release", "up"), [(8, "HALF"), (10, "INT8")])
def test_layer_precisions_match_as_in_that_releases_trtexec(apply, release, up):
    precisions = {"*": "fp16", "/wide/*": "int8", "/wide/Relu": "fp32", "/haed/Conv": "fp32"}
    network, _, types = apply(overflowing.model(), release, layer_precisions=precisions, builder_flags=OBEY)
    found = network.precisions()
    assert [found[name] for name in ("/stem/Conv", "/wide/up/Conv", "/wide/Relu")] == ["HALF", up, "FLOAT"]
    (notice,) = types.notices
    assert '"/haed/Conv"' in notice
    assert ("must stand alone" in notice) == (release == 8)


def test_a_wildcard_passes_over_indices_and_keep_fp32_overrides_it(apply):
    options = {"layer_precisions": "fp16", "layer_output_types": "fp16", "keep_fp32": "Reshape"}
    network, _, _ = apply(models.parse(MIXED), precision="fp16", **options)
    by_name = {layer.name: layer for layer in network.layers}
    assert (by_name["twice_node"].given_precision, by_name["twice_node"].output_types) == (None, {})
    assert (by_name["y_node"].given_precision, by_name["y_node"].output_types) == ("HALF", {0: "HALF"})
    assert by_name["shaped_node"].output_types == {0: "FLOAT"}


def test_layer_types_need_a_constraint_flag_and_the_right_count(apply):
    network, _, types = apply(models.parse(MIXED), precision="fp16", layer_precisions="fp16")
    assert network.precisions() == {}
    assert "had no effect without" in types.notices[0]
    with pytest.raises(trtlab.InputError, match='2 types for "z_node", which has 1'):
        apply(models.parse(MIXED), layer_output_types={"z_node": "fp16+int32"}, builder_flags=OBEY)


def test_placeholder_ranges_are_trtexecs(apply):
    text = """g (float[1, 1, 4, 4] x, float[1, 1, 4, 4] v) => (float[1, 2, 4, 4] y) {
        a = Relu(x)
        pooled = MaxPool<kernel_shape = [1, 1]>(a)
        y = Concat<axis = 1>(pooled, v)
    }"""
    network, _, types = apply(models.parse(text), builder_flags="INT8")
    limits = {name: tensor.dynamic_range[1] for name, tensor in network.tensors.items()}
    assert limits == {"x": 2, "a": 4, "pooled": 2, "v": 4, "y": 4}
    assert "meaningless" in types.notices[0]


@typed_models.needs_recent_onnx
def test_qdq_or_the_users_calibrator_needs_no_placeholders(apply):
    for model, calibrator in ((typed_models.quantized("float"), None), (models.relu(), object())):
        network, _, types = apply(model, calibrator=calibrator, builder_flags="INT8")
        assert (types.notices, any(each.dynamic_range for each in network.tensors.values())) == ([], False)


def test_a_cache_is_served_at_the_opt_shape_and_scales_int8_inputs(apply, tmp_path):
    model = overflowing.model()
    text = overflowing.calibration_cache(model)
    (tmp_path / "c").write_text(text)
    network, config, types = apply(model, calibration_cache=tmp_path / "c", input_formats="int8:chw32")
    assert config.int8_calibrator.read_calibration_cache() == text.encode()
    assert len({tuple(dims) for dims in config.profiles[0].get_shape("x")}) == 1
    assert network.tensors["x"].dynamic_range[1] == pytest.approx(abs(overflowing.data()["x"]).max())
    assert (types.precision_flags, types.notices) == (("INT8",), [])
    types.check_calibration()
    assert config.int8_calibrator.get_batch(["x"]) is None
    with pytest.raises(trtlab.InputError, match="did not accept the calibration cache"):
        types.check_calibration()


@pytest.mark.parametrize(
    ("release", "capability", "flags"),
    [
        (8, "9.0", "FP16 INT8"),
        (10, "9.0", "FP16 BF16 INT8"),
        (10, "7.5", "FP16 INT8"),
        (10, "10.3", "FP16 BF16"),
    ],
)
def test_best_sets_trtexecs_flags(release, capability, flags):
    request = request_for(models.relu(), capability=capability, precision="best")
    typing = choose_typing(request, has_strong_types=release > 8, has_precision_flags=True)
    assert typing.precision_flags == tuple(flags.split())


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"precision": "best"}, "choose a precision"),
        ({"layer_precisions": "fp16"}, "use keep_fp32"),
        ({"layer_output_types": "fp16"}, "use keep_fp32"),
        ({"builder_flags": "INT8"}, "--precision int8"),
        ({"calibration_cache": "c"}, "--precision int8"),
    ],
)
def test_strong_typing_refuses_them_and_says_what_to_use(options, advice):
    with pytest.raises(trtlab.SetupError, match=f"Only TensorRT 8.6 and 10 have.*{advice}"):
        choose_typing(request_for(models.relu(), **options), has_strong_types=True, has_precision_flags=False)
    request = request_for(models.relu(), strongly_typed=True, **options)
    with pytest.raises(trtlab.InputError, match=f"Leave strongly_typed out, or.*{advice}"):
        choose_typing(request, has_strong_types=True, has_precision_flags=True)


@pytest.mark.slow
@typed_models.needs_recent_onnx
@pytest.mark.usefixtures("trt")
def test_the_int8_flag_of_a_quantized_model_passes_on_rtx(tmp_path):
    options = {"backend": "rtx", "precision": "fp16", "builder_flags": "INT8"}
    assert trtlab.build(typed_models.quantized("float"), tmp_path / "m.engine", **options).stat().st_size
