"""A crop or a piece plans a run of outputs, with the whole plan's results and not its cost."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest

import cuops
from cuops.compat import jax, onnx, scipy, skimage, tf, tflite
from cuops.compat.cv2 import resize as cv2_resize
from cuops.core import cache
from cuops.core import cache as remembered
from cuops.core.dispatch import run
from cuops.core.plans import Deferred, Piecewise
from cuops.core.request import Batched, Derivative
from cuops.resample import plan as resample
from cuops.resample.conventions import own, torch
from cuops.resample.conventions.libraries import LIBRARIES
from cuops.resample.conventions.settings import Settings
from cuops.resample.conventions.taps import running_sums
from cuops.resample.filters import METHODS
from cuops.resample.plan import Resample
from tests.allocations import traced, with_peak
from tests.contracts.derivatives.test_preprocess import plan_of, pulled_back
from tests.samples import assert_same_bits, noise

LIKES = [(None, m) for m in METHODS] + [
    (like, method) for like, row in LIBRARIES.items() for method in row.methods
]
every_like = pytest.mark.parametrize(("like", "method"), LIKES)


def assert_alike(result, expected):
    """Equal, but for the order in which floats were added."""
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if result.dtype.kind in "fc":
        tolerance = 32 * np.finfo(result.dtype).eps * np.abs(expected).max()
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance)
    else:
        assert_same_bits(result, expected)


def rule_of(like, method, dtype_name):
    if like is None:
        return own.Resize((method, method), True, False)
    return LIBRARIES[like].rule(
        Settings("x", like, method, None, False, (1, 1, 3), (0, 1), dtype_name)
    )


@every_like
def test_a_run_of_outputs_has_the_weights_of_the_whole(like, method):
    rng, rule = np.random.default_rng(0), rule_of(like, method, "float32")
    for _ in range(4):
        source, target = (tuple(rng.integers(1, 90, 2).tolist()) for _ in range(2))
        kept = tuple(range(*sorted(rng.choice(m + 1, 2, replace=False))) for m in target)
        parts = replace(rule, kept=kept).spans(source, target)
        for part, whole, outputs in zip(parts, rule.spans(source, target), kept, strict=True):
            np.testing.assert_array_equal(part.to_dense(), whole.to_dense()[outputs])


@every_like
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_a_crop_has_the_pixels_of_the_whole(like, method, dtype, host_backend):
    x, options = noise((14, 42, 3), dtype), {"like": like, "method": method}
    if (like, method, dtype) == ("torch", "area", "u1"):  # torch has no such kernel
        x = x.astype("f8")
    for edge in (7, 14, 37):
        whole = cuops.resize(x, (edge, 3 * edge), **options)
        top, left = (edge - 5) // 2, (3 * edge - 5) // 2
        result = cuops.preprocess([x], 5, fit="crop", shortest_edge=edge, **options)[0]
        expected = whole[top : top + 5, left : left + 5]
        if dtype == "u1" and like in (None, "tensorflow", "jax", "scipy", "scikit-image"):
            assert np.abs(result - expected.astype(int)).max() <= 1  # float sums, next to a tie
        else:
            assert_alike(result, expected)


@every_like
def test_a_crop_of_a_thin_image_plans_only_what_it_keeps(like, method, host_backend):
    x = np.full((1, 20000, 3), 50, "f4" if method == "area" and like == "torch" else "u1")
    options = {"fit": "crop", "like": like, "method": method}
    for image, edge in ((x, None), (x[:, :2], 10**9)):
        result, peak = with_peak(cuops.preprocess, [image], 224, shortest_edge=edge, **options)
        assert peak < 16e6
        # These libraries' float32 cannot tell the two edges of so thin an output apart.
        assert (result == 50).all() or (method == "area" and like in ("tensorflow", "jax"))


@pytest.mark.parametrize("like", ["opencv", "tensorflow", "scikit-image"])
def test_a_thin_crop_on_every_backend(like, backend):
    x = np.zeros((1, 20000, 3), "u1")
    x[:, 9990:10010] = 77
    assert (cuops.preprocess([x], 224, fit="crop", like=like, method="linear") == 77).all()


def test_running_sums_skip_ahead_with_every_rounding():
    rng = np.random.default_rng(0)
    for step in [0.1, 1 / 3, 1 + 2**-40, 2**-3 + 2**-41, *rng.random(20) * 10]:
        first, start = rng.choice([0, step / 2, 1000.3]), int(rng.integers(70_000))
        sums = np.append(first, np.full(start + 8, step)).cumsum()
        assert_same_bits(running_sums(first, step, range(start, start + 9)), sums[start:])


@pytest.mark.parametrize("method", torch.FILTERED)
@pytest.mark.parametrize("antialias", [False, True])
def test_torchs_precision_is_that_of_the_whole_axis(method, antialias):
    rng = np.random.default_rng(0)
    for n, m in [(9, 9), (1, 5), (40, 20), *rng.integers(1, 60, (25, 2)).tolist()]:
        aligned = method != "lanczos3" and bool(n % 2)
        rule = torch.Interpolate(method, antialias or method == "lanczos3", aligned, "uint8")
        (axis,) = rule._axes((n,), (m,))
        part = rule._integer_filter(axis._replace(kept=range(m // 2, m // 2 + 1)))
        assert_same_bits(part.to_dense()[0], rule._integer_filter(axis).to_dense()[m // 2])


def in_pieces_and_whole(call, monkeypatch):
    """The results of a small call with a bound on memory that needs a few pieces, and with ours."""
    cache.CACHE.clear()
    whole, seen, long_axis = call(), [], Resample._long_axis

    def spy(*arguments):
        long = long_axis(*arguments)
        seen.append(long._replace(length=long.outputs // 7))
        return seen[-1]

    with monkeypatch.context() as patch:
        patch.setattr(resample, "_SHORT_AXIS", 0)
        patch.setattr(resample, "spare_bytes", lambda input_bytes: 0)
        patch.setattr(Resample, "_long_axis", spy)
        cache.CACHE.clear()
        pieces = call()
        assert_same_bits(call(), pieces)
    cache.CACHE.clear()
    assert seen
    return pieces, whole


@every_like
def test_pieces_give_the_whole_under_every_like(like, method, monkeypatch):
    x = noise((3, 300, 1), "f8")
    for op, size in itertools.product((cuops.resize, cuops.resize_grad), (200, 431)):
        call = functools.partial(op, x, (4, size), like=like, method=method)
        assert_alike(*in_pieces_and_whole(call, monkeypatch))


def signal(dtype="f4", *after):
    return noise((2400, *after), dtype)


def image(dtype):
    return noise((3, 2400, 3), dtype)


CALLS = {
    "3 to 1": lambda: cuops.resize(signal(), 800, method="lanczos3"),
    "3 to 4": lambda: cuops.resize(signal("c8", 2), 3200, axes=0),
    "3 to 1, gradient": lambda: cuops.resize_grad(signal(), 7200),
    "2 to 3, gradient": lambda: cuops.resize_grad(signal(), 1600, method="cubic"),
    "corners": lambda: cuops.resize(signal(), 1000, align_corners=True),
    "into complex": lambda: cuops.resize(signal(), 1000, dtype="c8"),
    "shifted": lambda: cuops.scale_and_translate(signal(), 2000, 0.3, 700.2),
    "shifted, gradient": lambda: cuops.scale_and_translate_grad(signal(), 2000, 7.5, -9000),
    "all outside, gradient": lambda: cuops.scale_and_translate_grad(signal(), 2000, 1, 1e9),
    "blocks": lambda: cuops.upsample_nearest_grad(signal("i4") // 4, 3),
    "pillow": lambda: cuops.resize(image("u1"), (5, 1700), like="pillow", dtype="f4"),
    "torch": lambda: cuops.resize(image("u1"), (5, 1100), like="torch", method="cubic"),
    "opencv": lambda: cuops.resize(image("u1"), (5, 1700), like="opencv"),
    "cut blocks": lambda: cv2_resize(image("u1")[:, :2399], None, fx=1 / 3, fy=1, interpolation=3),
    "tflite": lambda: tflite.resize_bilinear(image("i1")[None], (5, 1700)),
    "tf": lambda: tf.scale_and_translate(image("f4")[None], (3, 900), (1, 0.2), (0, 50)),
    "mirrored": lambda: jax.scale_and_translate(
        signal(), (2000,), (0,), np.array([-0.7]), np.array([1800.0]), "linear"
    ),
    "onnx": lambda: onnx.resize(signal(), sizes=[1700], mode="cubic", antialias=1),
    "wrap": lambda: scipy.zoom(signal("f8", 30), (0.7, 1.1), order=1, mode="grid-wrap"),
    "parts": lambda: scipy.zoom(signal("c8"), 1.3, order=1, mode="grid-constant", cval=1 + 2j),
    "signed": lambda: skimage.resize(signal("i1"), (3000,), order=3, mode="constant", cval=-2),
    "clipped": lambda: skimage.resize(signal(), (3000,), order=3, mode="wrap"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_pieces_give_the_whole_in_every_op(call, host_backend, monkeypatch):
    assert_alike(*in_pieces_and_whole(call, monkeypatch))


@pytest.mark.parametrize("name", ["3 to 1", "3 to 4", "shifted, gradient", "opencv"])
def test_pieces_on_cuda(name, cuda_backend, monkeypatch):
    assert_alike(*in_pieces_and_whole(CALLS[name], monkeypatch))


@pytest.mark.parametrize(("size", "kind"), [(50_000, Piecewise), (50_001, Deferred)])
def test_batches_and_derivatives_have_pieces(size, kind, host_backend):
    rule = own.Resize(("cubic",), True, False)
    request = Resample(rule, (0,), (100_000,), (size,), "float64")
    backwards = Derivative(request, (100_000,), "float64", transposed=True)
    x, y = noise((2, 100_000), "f8"), noise((2, size), "f8")
    assert isinstance(Batched(backwards, 1).plan(y.shape, "float64"), kind)
    spans = cuops.compute_spans(100_000, size, method="cubic")
    assert_alike(run(Batched(request, 1), x), cuops.gather_spans(x, spans, axes=1))
    assert_alike(run(Batched(backwards, 1), y), cuops.gather_spans(y, spans.transpose(), axes=1))


def within_the_bound(op, x, *arguments, **keywords):
    cache.CACHE.clear()
    result, peak = with_peak(op, x, *arguments, **keywords)
    assert peak - result.nbytes <= 16_000_000 + x.nbytes // 4
    return result


def test_the_gradient_of_a_long_upsampling(host_backend):
    x = np.arange(16_000_000, dtype="f4")
    assert_same_bits(within_the_bound(cuops.upsample_nearest_grad, x, 2), x[::2] + x[1::2])


@pytest.mark.parametrize(("rate", "seconds"), [(16_000, 300), (44_100, 30)])
def test_minutes_of_sound(rate, seconds, host_backend):
    def tone(rate):
        return np.sin((np.arange(rate) + 0.5) * (2 * np.pi * 50 / rate)).astype("f4")

    x = np.tile(tone(48_000), seconds)
    result = within_the_bound(cuops.resize, x, rate * seconds, method="lanczos3")
    assert np.abs(result.reshape(seconds, rate)[1:-1] - tone(rate)).max() < 2e-4
    within_the_bound(cuops.resize_grad, result, x.size, method="lanczos3")


def test_weights_that_never_repeat(host_backend):
    x = np.ones(600_001, "f4")
    for op in (cuops.resize, cuops.resize_grad):
        within_the_bound(op, x, 200_000, method="cubic")


def test_an_hour_of_sound_is_planned_in_a_few_tables():
    rule, samples = own.Resize(("lanczos3",), True, False), 48_000 * 3600
    for transposed in (False, True):
        request = Resample(rule, (0,), (samples,), (samples // 3,), "float32", transposed)
        plan = request.plan(request.target if transposed else request.source, "float32")
        assert len({id(piece.plan) for piece in plan.pieces}) <= 6


def test_the_cache_counts_what_its_keys_hold(host_backend, monkeypatch):
    monkeypatch.setattr(cache, "CACHE_BYTES", 4 << 20)
    cache.CACHE.clear()
    x, most = np.ones(20_000, "f4"), 0
    cuops.gather_spans(x, cuops.compute_spans(20_000, 20_000))
    with traced() as memory:
        for i in range(40):
            spans = cuops.compute_spans(20_000, 20_000, 1, i % 2 / 2)
            cuops.gather_spans(x, spans)
            spans.transpose()
            del spans
            most = max(most, memory()[0])
    assert most <= cache.CACHE_BYTES


def test_remembered_calls_count_their_weights(monkeypatch):
    monkeypatch.setattr(remembered, "MOST_BYTES", 1000)
    checked = []
    check = remembered.cached_validation(lambda x, n: checked.append(n) or (bytes(600),))
    for n in (1, 1, 2, 2, 1):
        check(np.zeros(1), n)
    assert checked == [1, 2, 1]


@pytest.mark.parametrize("like", [None, "opencv", "scipy"])
def test_the_gradient_of_a_thin_crop(like, backend):
    images = noise((2, 1, 20000, 1), "f8")
    options = {"fit": "crop", "like": like, "method": "cubic", "flip": [False, True]}
    plan, result = plan_of(images, 224, **options), cuops.preprocess(images, 224, **options)
    cotangent = noise(plan.shape, "f8", 1)
    gradient = pulled_back(plan, cotangent, images)
    assert np.vdot(gradient, images) == pytest.approx(np.vdot(cotangent, result), rel=1e-12)
    assert with_peak(pulled_back, plan, cotangent, images)[1] < 16e6
