"""`image_processor` against the processors that have the torchvision backend."""

import importlib

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.v2 import functional

from cuops.compat.transformers import image_processor
from cuops.compat.transformers.table import REFUSED, REFUSED_TWINS, ROWS
from tests.peers.test_transformers import (
    AREAS,
    BYTES,
    LLAVA,
    NESTED,
    RULES,
    SETTINGS,
    Resized,
    assert_same,
    many_sizes,
    photos,
    photos_for,
    square,
)
from tests.photograph import photograph
from tools.processors import classes

MATCHED = [stem for stem in ROWS if stem not in REFUSED_TWINS]
#: The twins have no box or Hamming filter, always stack, and leave unscaled patches as bytes.
UNMATCHED = [
    ("CLIP", {"resample": 4, **LLAVA}),
    ("CLIP", {"resample": 5, **LLAVA}),
    ("Detr", {"size": {"shortest_edge": 64, "longest_edge": 100}, "do_pad": False}),
    ("Qwen2VL", {**BYTES, **AREAS, "patch_size": 16}),
]
OTHERS = [
    *(pair for pair in SETTINGS if pair[0] in MATCHED and pair not in UNMATCHED),
    ("CLIP", {**LLAVA, "do_resize": False, "crop_size": square(71)}),  # only some are padded
]


def twin_of(stem):
    module = importlib.import_module(classes()[stem].replace("_pil_", "_"))
    return getattr(module, f"{stem}ImageProcessor")


def on_host(x):
    if isinstance(x, list):
        return list(map(on_host, x))
    return x.numpy() if isinstance(x, torch.Tensor) else x


def assert_matched(processor, images):
    assert processor.backend == "torchvision"
    ours = image_processor(processor)(images, return_tensors="pt")
    if isinstance(ours.get("pixel_values"), list):
        theirs = processor(images).convert_to_tensors("pt", ["pixel_values", "patch_offsets"])
    else:
        theirs = processor(images, return_tensors="pt")
    assert_same(*({key: on_host(x) for key, x in each.items()} for each in (ours, theirs)))


@pytest.mark.parametrize("stem", MATCHED)
def test_each_twin_is_matched_with_its_defaults(stem):
    processor = twin_of(stem)(**ROWS[stem].needs)
    images = photos_for(stem, processor)[1:4]
    # The twins group images by size, and must put them back in order.
    assert_matched(processor, [*images, images[0].rotate(180)])


@pytest.mark.parametrize(("stem", "settings"), OTHERS, ids=[stem for stem, _ in OTHERS])
def test_other_settings_are_matched(host_backend, stem, settings):
    processor = twin_of(stem)(**settings)
    images = photos_for(stem, processor)
    assert_matched(processor, images)
    if stem in NESTED:
        assert_matched(processor, [images[:1], [], images[1:3], images[3:]])


@pytest.mark.parametrize("stem", ["CLIP", "Detr", "Siglip2", "Qwen2VL"])
def test_large_photos_are_matched_as_tensors(stem):
    large = np.tile(photograph(), (3, 4, 1))
    tensors = [torch.tensor(x).permute(2, 0, 1) for x in (large[:1499], large[:, :731])]
    assert_matched(twin_of(stem)(), tensors)


@pytest.mark.parametrize("stem", [stem for stem in RULES if stem in MATCHED])
def test_the_size_rules_agree_on_many_sizes(stem, monkeypatch):
    def resize(image, size, *_, **__):
        raise Resized(tuple(size))

    _, settings = image_processor(twin_of(stem)()).args
    cheap = {"do_convert_rgb": False, "do_pad": stem == "Mllama", **BYTES}
    processor = twin_of(stem)(input_data_format="channels_first", crop_to_patches=True, **cheap)
    monkeypatch.setattr(functional, "resize", resize)
    for size in many_sizes():
        ours = RULES[stem](settings, *size)
        if 0 in ours:  # which is refused
            continue
        try:
            processor(torch.empty((1, *size), dtype=torch.uint8))
            theirs = tuple(size)
        except Resized as stop:
            (theirs,) = stop.args
        assert ours == theirs, size


def test_files_are_read_as_torchvision_reads_them(tmp_path):
    rgb, rgba, grey, palette, cmyk = photos(True)
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {
        "turned.jpg": (rgb, {"exif": turned}),
        "progressive.jpg": (rgb, {"progressive": True, "subsampling": 1}),
        "grey.jpg": (grey, {}),
        "camera.jpg": (rgb, {"format": "MPO", "save_all": True, "append_images": [rgb]}),
        "keyed.png": (rgb, {"transparency": rgb.getpixel((85, 60))}),
        "turned.png": (rgb, {"exif": turned}),
        "rgba.png": (rgba, {}),
        "la.png": (rgba.convert("LA"), {}),
        "palette.png": (palette, {}),
        "bits.png": (grey.convert("1"), {}),
    }
    processor = twin_of("CLIP")(**LLAVA)
    for name, (picture, options) in files.items():
        picture.save(tmp_path / name, **options)
        assert_matched(processor, [str(tmp_path / name)])
    for name, picture in {"cmyk.jpg": cmyk, "turned.webp": rgb}.items():
        picture.save(tmp_path / name, exif=turned)
        with pytest.raises(ValueError, match=rf"images\[1\] is a \w+ file of mode {picture.mode}"):
            image_processor(processor)([rgb, tmp_path / name])


@pytest.mark.parametrize("stem", [*REFUSED, *REFUSED_TWINS])
def test_the_other_twins_are_refused_by_name(stem):
    with pytest.raises(ValueError, match=f"{stem}ImageProcessor cannot be matched: it "):
        image_processor(twin_of(stem)())


@pytest.mark.parametrize(("stem", "settings"), [*UNMATCHED, ("CLIP", {"device": "cuda"})])
def test_a_setting_that_is_not_matched_is_refused_by_name(stem, settings):
    with pytest.raises(ValueError, match=f"{stem}ImageProcessor .*{next(iter(settings))}="):
        image_processor(twin_of(stem)(**settings))
