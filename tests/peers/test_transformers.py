"""`compat.transformers.image_processor` against the processors themselves."""

import functools
import importlib
import pickle

import numpy as np
import pytest
import torch
from PIL import Image

import cuops
from cuops.compat.transformers import image_processor, layouts, sizes
from cuops.compat.transformers.table import REFUSED, ROWS
from tests.photograph import photograph
from tools import processors
from tools.processors import class_of


def square(side):
    return {"height": side, "width": side}


def edges(shortest, longest):
    return {"shortest_edge": shortest, "longest_edge": longest}


#: Small, so that the same photos are shrunk, enlarged and tiled at little cost.
SIZES = [(120, 171), (233, 90), (64, 64), (37, 250), (48, 70)]
MODES = ["RGB", "RGBA", "L", "P", "CMYK"]
PINPOINTS = [[32, 64], [64, 32], [64, 64], [96, 32], [32, 96], [96, 96]]
LLAVA = {"size": {"shortest_edge": 32}, "crop_size": square(32)}
IDEFICS3 = {"size": {"longest_edge": 100}, "max_image_size": {"longest_edge": 32}}
SCAN = {
    "do_pan_and_scan": True,
    "pan_and_scan_min_crop_size": 30,
    "pan_and_scan_max_num_crops": 4,
    "pan_and_scan_min_ratio_to_activate": 1.2,
}
BYTES = {"do_rescale": False, "do_normalize": False}
AREAS = {"size": edges(80 * 80, 120 * 120)}

SETTINGS = [
    *(("CLIP", {"resample": number, **LLAVA}) for number in range(6)),
    ("CLIP", {"size": {"shortest_edge": 21}, "crop_size": square(32)}),
    ("CLIP", {**LLAVA, "do_pad": True, "pad_size": square(40), "crop_size": square(35)}),
    ("CLIP", {**LLAVA, "do_center_crop": False}),
    ("CLIP", {**LLAVA, "do_resize": False}),
    ("CLIP", {**LLAVA, **BYTES}),
    ("ViT", {"size": {"max_height": 40, "max_width": 50}, "do_convert_rgb": True}),
    ("ConvNext", {"size": {"shortest_edge": 48}}),
    ("PoolFormer", {"size": {"height": 40, "width": 50}, "crop_size": square(40)}),
    ("EfficientNet", {"size": square(32), "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ("DPT", {"size": square(70), "keep_aspect_ratio": True, "ensure_multiple_of": 14}),
    ("DPT", {"do_resize": False, "do_pad": True, "size_divisor": 14}),
    ("Detr", {"size": edges(64, 100), "do_convert_rgb": True}),
    ("Detr", {"size": edges(64, 100), "do_pad": False}),
    ("Detr", {"size": {"max_height": 60, "max_width": 80}, "pad_size": square(80)}),
    ("Mask2Former", {"size": square(50), "size_divisor": 0}),
    ("Eomt", {"size": edges(64, 64), "do_pad": True}),
    ("Sam", {"size": {"longest_edge": 100}, "pad_size": square(100)}),
    ("Pixtral", {"size": {"longest_edge": 100}, "patch_size": 14}),
    ("Llava", {**LLAVA, "do_pad": True}),
    ("Fuyu", {"size": {"height": 90, "width": 120}}),
    ("Donut", {"size": {"height": 96, "width": 72}}),
    ("Tvp", {"size": {"longest_edge": 40}, "crop_size": square(32), "pad_size": square(48)}),
    ("Gemma3", {"size": square(32), **SCAN}),
    ("GotOcr2", {"size": square(32), "crop_to_patches": True}),
    ("GotOcr2", {"size": {"height": 24, "width": 40}, "crop_to_patches": True, "min_patches": 3}),
    ("GraniteDocling", {"size": square(16)}),
    ("DeepseekOcr2", {"size": square(96), "tile_size": 64}),
    ("LlavaNext", {**LLAVA, "image_grid_pinpoints": PINPOINTS}),
    ("LlavaNext", {**LLAVA, "image_grid_pinpoints": PINPOINTS, "do_pad": False}),
    ("LlavaNext", {**LLAVA, "image_grid_pinpoints": [[112, 112]]}),  # tiles of padding alone
    ("LlavaOnevision", {"size": square(32), "image_grid_pinpoints": PINPOINTS}),
    ("LlavaOnevision", {"size": square(70), "image_grid_pinpoints": [[140, 140]]}),
    ("Idefics2", {"size": edges(40, 100), "do_image_splitting": True}),
    ("Idefics3", {**IDEFICS3, "return_row_col_info": True}),
    ("Idefics3", {**IDEFICS3, "do_image_splitting": False}),
    ("Idefics3", {**IDEFICS3, "do_resize": False, "max_image_size": {"longest_edge": 64}}),
    ("Mllama", {"size": square(56)}),
    ("Qwen2VL", {"min_pixels": 80 * 80, "max_pixels": 120 * 120}),
    ("Qwen2VL", {**AREAS, "patch_size": 16, **BYTES}),
    ("Glm4v", AREAS),
    ("Siglip2", {"max_num_patches": 30, "patch_size": 14, "do_convert_rgb": True}),
    ("Gemma4", {"max_soft_tokens": 70, "patch_size": 4}),
]
NESTED = ("Idefics2", "Idefics3", "Mllama", "GraniteDocling", "LlavaOnevision", "Qwen2VL")


@functools.cache
def photos(mixed):
    whole = Image.fromarray(photograph())
    cuts = [whole.crop((150, 130, 150 + width, 130 + height)) for height, width in SIZES]
    if not mixed:
        return cuts
    pictures = [cut.convert(mode) for cut, mode in zip(cuts, MODES, strict=True)]
    pictures[1].putalpha(cuts[1].getchannel("G"))
    pictures[3].info["transparency"] = 0
    return pictures


def photos_for(stem, processor):
    return photos(bool(ROWS[stem].fixed.get("do_convert_rgb", processor.do_convert_rgb)))


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, list):
        assert isinstance(theirs, list) or theirs.dtype == object
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ours.dtype == np.float32:
            assert np.abs(ours - theirs).max() <= 2e-6
        else:
            assert np.array_equal(ours, theirs)
    else:
        assert (type(ours), ours) == (type(theirs), theirs)


def original(processor, images):
    """With `pixel_values` as a list where they do not stack."""
    try:
        return processor(images, return_tensors="np")
    except ValueError as error:
        if "Unable to convert output 'pixel_values'" not in str(error):
            raise
    return processor(images).convert_to_tensors("np", ["pixel_values", "patch_offsets"])


@pytest.mark.parametrize("stem", ROWS)
def test_each_class_is_matched_with_its_defaults(stem):
    processor = class_of(stem)(**ROWS[stem].needs)
    images = photos_for(stem, processor)[1:4]
    assert_same(image_processor(processor)(images), original(processor, images))


@pytest.mark.parametrize(("stem", "settings"), SETTINGS, ids=[stem for stem, _ in SETTINGS])
def test_other_settings_are_matched(stem, settings):
    processor = class_of(stem)(**settings)
    process, images = image_processor(processor), photos_for(stem, processor)
    assert_same(process(images), original(processor, images))
    if stem in NESTED:
        samples = [images[:1], [], images[1:3], images[3:]]
        assert_same(process(samples), original(processor, samples))


def first(stem):
    return class_of(stem)(**dict(reversed(SETTINGS))[stem])


@pytest.mark.parametrize("stem", ["Detr", "Qwen2VL", "LlavaNext", "Idefics3"])
def test_every_backend_matches(backend, stem):
    processor = first(stem)
    with cuops.use_backend("numpy"):
        process = image_processor(processor)
    images = [np.asarray(photo) for photo in photos(False)[3:]]
    if processor.do_convert_rgb:
        images[1] = images[1][..., :1].copy()
    there = list(map(cuops.to_device, images))
    ours = process(there)
    assert {type(x) for x in ours.values() if not isinstance(x, list)} == {type(there[0])}
    ours = {key: x if isinstance(x, list) else cuops.to_numpy(x) for key, x in ours.items()}
    assert_same(ours, original(processor, images))


class Resized(Exception):
    pass


def tiled(s, h, w):
    return tuple(384 * count for count in sizes.nearest_grid(s, h, w, (384, 384)))


FIRST_WITH_RULE = {row.rule: stem for stem, row in reversed(ROWS.items())}
#: A class for each size rule, and the size to which it first resizes an image.
RULES = {
    **{stem: ROWS[stem].rule for stem in (*FIRST_WITH_RULE.values(), "Detr")},
    "LlavaNext": lambda *arguments: sizes.pinpoint(*arguments)[1],
    "Mllama": lambda *arguments: sizes.mllama(*arguments)[1],
    "GotOcr2": tiled,
}


def many_sizes():
    rng = np.random.default_rng(0)
    spread = np.exp(rng.uniform(np.log(12), np.log(2400), (150, 2))).astype(int).tolist()
    return [*spread, (800, 1333), (1333, 800), (1200, 800), (3024, 4032), (4000, 4000)]


@pytest.mark.parametrize("stem", RULES)
def test_the_size_rules_agree_on_many_sizes(stem, monkeypatch):
    def resize(image, size, *_, **__):
        raise Resized(tuple(size))

    kind = class_of(stem)
    _, settings = image_processor(kind()).args
    cheap = {"do_convert_rgb": False, "do_pad": stem == "Mllama", **BYTES}
    processor = kind(input_data_format="channels_first", crop_to_patches=True, **cheap)
    for module in ("transformers.image_processing_backends", kind.__module__):
        for name in ("np_resize", "resize"):
            monkeypatch.setattr(importlib.import_module(module), name, resize, raising=False)
    for size in many_sizes():
        ours, image = RULES[stem](settings, *size), np.broadcast_to(np.uint8(0), (3, *size))
        if 0 in ours:
            with pytest.raises(ValueError, match=r"(height|width)=0"):
                processor(image)
            continue
        try:
            processor(image)
            theirs = tuple(size)
        except Resized as stop:
            (theirs,) = stop.args
        assert ours == theirs, size


def test_paths_arrays_and_tensors_are_read_as_the_processor_reads_them(tmp_path):
    processor = class_of("CLIP")(**LLAVA)
    process = image_processor(processor)
    paths = [str(tmp_path / f"{index}.png") for index in range(3)]
    turned = Image.Exif()
    turned[0x0112] = 6
    for path, photo in zip(paths, photos(True), strict=False):
        photo.save(path, exif=turned)
    keyed = photos(False)[0].copy()
    keyed.info["transparency"] = keyed.getpixel((85, 60))
    keyed.save(tmp_path / "keyed.png")
    pixels = np.array(photos(False)[0])
    deep = Image.fromarray(pixels[..., 0].astype(np.uint16) * 2)
    arrays = [pixels, pixels.transpose(2, 0, 1), pixels[..., :1]]
    files = [*paths, str(tmp_path / "keyed.png")]
    for images in (files, paths[1], [keyed, deep], arrays, pixels, np.stack([pixels] * 2)):
        assert_same(process(images), original(processor, images))


@pytest.mark.parametrize("stem", ["Detr", "Siglip2", "Idefics3", "LlavaNext"])
def test_torch_tensors_come_for_tensors_or_when_asked(stem):
    processor = first(stem)
    process = pickle.loads(pickle.dumps(image_processor(processor)))  # as for a loader's workers
    tensors = [torch.tensor(np.asarray(photo)).permute(2, 0, 1) for photo in photos(False)]
    if processor.do_convert_rgb:
        tensors[1] = tensors[1][:1]
    theirs = dict(processor(tensors, return_tensors="pt"))
    for ours in (process(tensors), process([x.numpy() for x in tensors], return_tensors="pt")):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=2e-6)
    assert_same(process(tensors, return_tensors="np"), original(processor, tensors))


def test_a_table_of_floats_is_float32_for_torch():
    processor = first("Fuyu")
    ours = image_processor(processor)(photos(False), return_tensors="pt")
    theirs = dict(processor(photos(False), return_tensors="pt"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=2e-6)


def test_padding_is_exactly_zero():
    outputs = image_processor(first("Detr"))(photos(False))
    assert not (outputs["pixel_values"] * (1 - outputs["pixel_mask"][:, None])).any()


def test_the_settings_are_those_at_creation():
    processor = class_of("Qwen2VL")()
    processor.max_pixels = 100 * 100
    with pytest.warns(FutureWarning):
        process, theirs = image_processor(processor), original(processor, photos(True))
    processor.patch_size = 16
    assert_same(process(photos(True)), theirs)


def test_images_that_are_whole_patches_need_no_resize():
    processor = class_of("Qwen2VL")(do_resize=False)
    images = [photo.resize((56, 84)) for photo in photos(False)]
    assert_same(image_processor(processor)(images), original(processor, images))


@pytest.mark.parametrize("stem", REFUSED)
def test_the_other_classes_are_refused_by_name(stem):
    with pytest.raises(ValueError, match=f"{stem}ImageProcessorPil cannot be matched: it "):
        image_processor(class_of(stem)())


@pytest.mark.parametrize(
    ("stem", "settings", "message"),
    [
        ("LayoutLMv3", {}, "only with apply_ocr=False, got True"),
        ("Aria", {"split_image": True}, "only with split_image=False"),
        ("Fuyu", {"padding_mode": "reflect"}, "only with padding_mode='constant'"),
        ("CLIP", {"do_rescale": False}, "with do_rescale=False: on probe images, pixel_values"),
        ("ViT", {"size": {"longest_edge": 9}}, "with size={'longest_edge': 9}: probe images raise"),
    ],
)
def test_a_setting_that_is_not_matched_is_refused_by_name(stem, settings, message):
    with pytest.raises(ValueError, match=f"{stem}ImageProcessorPil .*{message}"):
        image_processor(class_of(stem)(**settings))


def test_the_probes_catch_a_class_that_has_changed(monkeypatch):
    monkeypatch.setitem(ROWS, "Detr", ROWS["Detr"]._replace(layout=layouts.plain))
    with pytest.raises(ValueError, match=r"this release of transformers: .* its keys are"):
        image_processor(class_of("Detr")())


def test_subclasses_replaced_methods_and_other_backends_are_refused():
    from transformers.image_processing_utils import BaseImageProcessor

    class CLIPImageProcessorPil(class_of("CLIP")):
        pass

    patched = class_of("CLIP")()
    patched.resize = print
    twin = type("CLIPImageProcessor", (BaseImageProcessor,), {"__module__": patched.__module__})
    for processor, message in [
        (CLIPImageProcessorPil(), "not transformers' own class"),
        (patched, "a function as its resize"),
        (twin(), "CLIPImageProcessor cannot .* backend='pil'"),
    ]:
        with pytest.raises(ValueError, match=message):
            image_processor(processor)


@pytest.mark.parametrize(
    ("stem", "bad", "error", "message"),
    [
        ("ViT", Image.new("L", (9, 9)), ValueError, "must be RGB, got mode L"),
        ("CLIP", np.zeros((9, 9, 4), np.uint8), ValueError, "must be RGB, got shape"),
        ("CLIP", np.zeros((9, 9, 3)), TypeError, "must be uint8"),
        ("CLIP", np.zeros((9, 0, 3), np.uint8), ValueError, "must not be empty"),
        ("CLIP", torch.zeros((3, 9, 9), dtype=torch.uint8), TypeError, "must be the same kind"),
        ("CLIP", "missing.jpg", FileNotFoundError, "must be an image file"),
        ("CLIP", [Image.new("RGB", (9, 9))], TypeError, "must be a path"),
        ("Qwen2VL", Image.new("RGB", (2, 500)), ValueError, "must have an aspect ratio"),
        ("GLPN", Image.new("RGB", (20, 50)), ValueError, "is too narrow"),
    ],
)
def test_a_bad_image_is_refused_with_its_position(stem, bad, error, message):
    with pytest.raises(error, match=rf"images\[1\] {message}"):
        image_processor(class_of(stem)())([photos(False)[0], bad])


def test_other_arguments_are_refused():
    process = image_processor(first("Detr"))
    with pytest.raises(TypeError, match="annotations is not taken"):
        process(photos(False), annotations=[])
    with pytest.raises(ValueError, match="return_tensors must be"):
        process(photos(False), return_tensors="tf")
    with pytest.raises(ValueError, match="at least one image"):
        process([[]])


def test_the_page_is_up_to_date_and_has_every_class():
    assert ROWS.keys() | REFUSED.keys() == processors.classes().keys()
    is_current = processors.PAGE.read_text("utf-8") == processors.page()
    assert is_current, "docs/processors.md is stale: run `make processors`"
