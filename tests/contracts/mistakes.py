"""A newcomer's usual mistakes, and what each message must say. `z(*shape)` makes an array."""

import pathlib

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops import extract_patches, fold_patches, preprocess, resize
from cuops.compat import cv2, scipy, tf, torch

SIZE, MEAN = (4, 6), (0.485, 0.456, 0.406)
HWC, CHW, NHWC, NCHW = (8, 12, 3), (3, 8, 12), (2, 8, 12, 3), (2, 3, 8, 12)
PHOTO = Image.new("RGB", (12, 8))


def resized(size=SIZE, shape=HWC, **options):
    return lambda z: resize(z(*shape), size, **options)


def prepared(*shapes, **options):
    return lambda z: preprocess([z(*shape) for shape in shapes], SIZE, **options)


def folded(size, shape=(2, 3, 4, 4, 3)):
    return lambda z: fold_patches(z(*shape), size, stride=4)


#: Each is a call, then the parts of its message in their order.
MISTAKES = {
    "channels first": (resized(shape=NCHW), "shape (2, 3, 8, 12)", "axes=(-2, -1)"),
    "many channels": (resized(shape=(8, 12, 5)), "axes=(0, 1) for channels-last"),
    "volumes": (resized(None, (1, 2, 4, 4, 8), scale=2), "volumes", "axes=(-3, -2, -1)"),
    "channels in size": (resized((3, 4, 6), NCHW), "size=(3, 4, 6)", "leave those out"),
    "shape as size": (resized(NCHW, NCHW, axes=(2, 3)), "size", "leave out the batch"),
    "size too long": (resized((4, 6, 3), (8, 12)), "size=(4, 6, 3) describes 3"),
    "float size": (resized((8 / 2, 6)), "size", "4.0", "//"),
    "float array as size": (resized(np.array([8, 12]) / 2), "size", "4.0", "round()"),
    "factors as size": (resized((0.5, 0.5)), "size", "(0.5, 0.5)", "scale="),
    "bare size": (resized(224), "size", "(height, width)", "224"),
    "swapped out": (
        lambda z: resize(z(*HWC), SIZE, out=z(6, 4, 3)),
        "out",
        "(6, 4, 3)",
        "height before width",
    ),
    "path": (lambda z: resize("a.jpg", SIZE), "str", "Image.open(x)"),
    "one path": (lambda z: preprocess(pathlib.Path("a.jpg"), SIZE), "pass [path]"),
    "bytes": (lambda z: resize(b"JFIF", SIZE), "bytes", "io.BytesIO(x)"),
    "failed read": (lambda z: cv2.resize(None, SIZE), "src", "cv2.imread gives None"),
    "sample": (lambda z: resize({"image": z(*HWC)}, SIZE), "dict", "the entry"),
    "generator": (lambda z: preprocess(map(z, [8]), SIZE), "pass list(images)"),
    "mixed sizes": (lambda z: resize([z(*HWC), z(5, 7, 3)], SIZE), "x must", "cuops.preprocess"),
    "mixed photos": (
        lambda z: resize([PHOTO, PHOTO.resize((7, 5))], SIZE),
        "(8, 12, 3) and (5, 7, 3)",
    ),
    "constant": (resized(method=cv2.INTER_AREA), "method", "'area'", "got 3", "pass the name"),
    "constant under like": (
        resized(method=Image.Resampling.BICUBIC, like="pillow"),
        "'hamming'",
        "BICUBIC",
        "pass the name",
    ),
    "order": (resized(method=3, like="scipy"), "'cubic'", "got 3", "pass the name"),
    "constant's name": (resized(method="INTER_AREA"), "did you mean 'area'?"),
    "one library's method": (resized(method="lanczos4"), "needs like='opencv'"),
    "PIL": (resized(like="PIL"), "like", "'PIL'", "did you mean 'pillow'?"),
    "cv2": (resized(like="cv2"), "did you mean 'opencv'?"),
    "tf": (resized(like="tf"), "did you mean 'tensorflow'?"),
    "pytorch": (resized(like="pytorch"), "did you mean 'torch'?"),
    "skimage": (prepared(HWC, like="skimage"), "did you mean 'scikit-image'?"),
    "swapped spans": (
        lambda z: cuops.gather_spans(z(*HWC), [cuops.compute_spans(n, 4) for n in (12, 8)]),
        "(12, 8)",
        "in their order",
    ),
    "replicate": (lambda z: extract_patches(z(*HWC), 2, pad_mode="replicate"), "mean 'edge'?"),
    "four paddings": (
        lambda z: extract_patches(z(*HWC), 2, padding=(1, 1, 1, 1)),
        "padding=(1, 1, 1, 1) describes 4",
    ),
    "TensorFlow's window": (
        lambda z: cuops.max_pool_with_argmax(z(*NHWC), (1, 2, 2, 1)),
        "window=(1, 2, 2, 1)",
        "leave the batch and the channels out",
    ),
    "swapped fold": (folded((12, 8)), "size=(12, 8)", "height before width"),
    "channels in fold": (folded(HWC), "channels out of size=(8, 12, 3)"),
    "channels-first fold": (folded((12, 16), (3, 2, 3, 8, 8)), "(3, 2, 3, 8, 8)", "axes=(-2, -1)"),
    "one image": (lambda z: preprocess(z(*HWC), SIZE), "(8, 12, 3)", "pass [image]"),
    "one grey image": (lambda z: preprocess(z(8, 12), SIZE), "pass [image]"),
    "one channels-first image": (lambda z: preprocess(z(*CHW), SIZE), "[image]", "moveaxis"),
    "batch in a list": (prepared(NHWC), "images[0]", "not in a list"),
    "channels-first images": (prepared(CHW, (3, 5, 7)), "images[1]", "moveaxis(image, -3, -1)"),
    "channels-first mean": (prepared(CHW, mean=MEAN), "mean", "12 channels", "moveaxis"),
    "mixed modes": (
        lambda z: preprocess([PHOTO, PHOTO.convert("F")], SIZE),
        "F, RGB",
        "mode='RGB'",
    ),
    "alpha": (prepared((8, 12, 4), std=MEAN), "std", "4 channels", "mode='RGB'"),
    "mean to broadcast": (prepared(HWC, mean=np.ones((3, 1, 1))), "(3, 1, 1)", "mean.flatten()"),
    "xywh": (prepared(HWC, boxes=[(6, 4, 2, 2)]), "boxes[0]", "x + width"),
    "yxyx": (prepared(HWC, boxes=[(0, 0, 8, 12)]), "12 wide", "x comes before y"),
    "box over the edge": (prepared(HWC, boxes=[(-1, 0, 8, 8)]), "boxes[0]", "clip it"),
    "one box": (prepared(HWC, boxes=(0, 0, 4, 4)), "pass [box]"),
    "interpolation as dst": (
        lambda z: cv2.resize(z(*HWC), SIZE, cv2.INTER_AREA),
        "dst",
        "interpolation=3",
    ),
    "interpolation by name": (lambda z: cv2.resize(z(*HWC), SIZE, interpolation="area"), "INTER_*"),
    "no batch": (lambda z: torch.interpolate(z(*CHW), SIZE), "(3, 8, 12)", "input[None]"),
    "no batch for bilinear": (
        lambda z: torch.interpolate(z(*CHW), SIZE, mode="bilinear"),
        "input[None]",
    ),
    "our name in a drop-in": (lambda z: tf.resize(z(*HWC), SIZE, "linear"), "mean 'bilinear'?"),
    "zoom without channels": (lambda z: scipy.zoom(z(*HWC), (2, 2)), "zoom", "a factor of 1"),
}


def assert_explained(mistake, zeros):
    call, *parts = MISTAKES[mistake]
    with pytest.raises((TypeError, ValueError)) as raised:
        call(lambda *shape: zeros(shape))
    rest = str(raised.value)
    for part in parts:
        assert part in rest, raised.value
        rest = rest.partition(part)[2]
