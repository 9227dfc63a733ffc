"""Each of transformers' processors, by its class's name before "ImageProcessor"."""

from typing import Any, NamedTuple

from cuops.compat.transformers import layouts, sizes


class Row(NamedTuple):
    layout: layouts.Layout
    rule: sizes.SizeRule
    fixed: dict[str, Any]  # settings that the class overrides, and options of the layout
    needs: dict[str, Any]  # settings that must have this value


def _rows(
    names: str,
    layout: layouts.Layout = layouts.plain,
    rule: sizes.SizeRule = sizes.plain,
    needs: dict[str, Any] | None = None,
    **fixed: Any,
) -> dict[str, Row]:
    return dict.fromkeys(names.split(), Row(layout, rule, fixed, needs or {}))


_NO_PAD: dict[str, Any] = {"do_pad": False}
_NO_CROP: dict[str, Any] = {"do_center_crop": False}
_RESIZE_ONLY = _NO_PAD | _NO_CROP
_TO_LARGEST: dict[str, Any] = {"pad_size": None}
_UNNORMALISED: dict[str, Any] = {"do_normalize": False}
_PACKED: dict[str, Any] = {"layout": layouts.packed, "floats": True}

ROWS = {
    **_rows("Bit Blip Chameleon ChineseCLIP CLIP DeiT MobileNetV1 OwlViT PPChart2Table"),
    **_rows("Pvt Siglip ViT"),
    **_rows("Beit EfficientNet MobileNetV2", **_NO_PAD),
    **_rows(
        "Flava", needs={"return_image_mask": False, "return_codebook_pixels": False}, **_NO_PAD
    ),
    **_rows("MobileViT", **_NO_PAD, **_UNNORMALISED),
    **_rows("Segformer", **_RESIZE_ONLY),
    **_rows("SegGpt", do_convert_rgb=False, **_RESIZE_ONLY),
    **_rows("SuperPoint", needs={"do_grayscale": False}, **_RESIZE_ONLY, **_UNNORMALISED),
    **_rows("LayoutLMv3", needs={"apply_ocr": False}, **_NO_PAD),
    **_rows(
        "LayoutLMv2",
        needs={"apply_ocr": False},
        do_flip_channel_order=True,
        do_rescale=False,
        **_RESIZE_ONLY,
        **_UNNORMALISED,
    ),
    **_rows("Levit", rule=sizes.levit),
    **_rows("PoolFormer", rule=sizes.before_crop),
    **_rows("TextNet", rule=sizes.short_up, **_NO_PAD),
    **_rows("GLPN", rule=sizes.own_down, **_RESIZE_ONLY),
    **_rows("ConvNext", layouts.convnext, sizes.before_crop),
    **_rows("Perceiver", layouts.perceiver),
    **_rows("DPT", layouts.dpt, sizes.least_change),
    **_rows("PromptDepthAnything", layouts.dpt, sizes.least_change, do_convert_rgb=False),
    **_rows("Donut", layouts.donut, needs={"do_align_long_axis": False}),
    **_rows("Eomt", layouts.eomt, needs={"do_split_image": False}),
    **_rows("VideoMAE", layouts.frames, **_NO_PAD),
    **_rows("Tvp", layouts.frames, sizes.tvp, {"pad_mode": "constant", "constant_values": 0}),
    **_rows("ConditionalDetr DeformableDetr Detr GroundingDino RTDetr", layouts.masked, **_NO_CROP),
    **_rows("Yolos", layouts.masked, sizes.yolos, **_NO_CROP),
    **_rows("MaskFormer Mask2Former", layouts.masked, sizes.plain_up, do_pad=True, **_NO_CROP),
    **_rows("OneFormer", layouts.oneformer, do_pad=True, **_NO_CROP, **_TO_LARGEST),
    **_rows("BridgeTower", layouts.masked, sizes.vilt, **_TO_LARGEST),
    **_rows("Vilt", layouts.masked, sizes.vilt, **_NO_CROP, **_TO_LARGEST),
    **_rows("Sam", layouts.sam, sizes.sam),
    **_rows("Pixtral", layouts.pixtral, sizes.pixtral, **_TO_LARGEST),
    **_rows("Llava", layouts.llava),
    **_rows("DeepseekVL Janus", layouts.letterbox, sizes.janus),
    **_rows("DeepseekVLHybrid", layouts.two_letterboxes, sizes.janus, {"do_resize": True}),
    **_rows("Aria", layouts.aria, sizes.aria, {"split_image": False}, do_resize=True),
    **_rows("Fuyu", layouts.fuyu, sizes.shrunk, {"padding_mode": "constant"}),
    **_rows("Ovis2", layouts.ovis2, needs={"crop_to_patches": False}, **_NO_PAD),
    **_rows("GotOcr2", layouts.got_ocr2),
    **_rows("GraniteDocling", layouts.docling, needs={"dense_max_patches": 0}, floats=True),
    **_rows("DeepseekOcr2", layouts.deepseek_ocr2),
    **_rows("Gemma3", layouts.gemma3),
    **_rows("LlavaNext", layouts.llava_next),
    **_rows("LlavaOnevision", layouts.onevision),
    **_rows("Idefics2", layouts.idefics2, sizes.idefics2, floats=True, **_TO_LARGEST),
    **_rows("Idefics3 SmolVLM", layouts.idefics3, sizes.idefics3, floats=True, **_TO_LARGEST),
    **_rows("Mllama", layouts.mllama, floats=True),
    **_rows("CohereCompass Ernie4_5_VLMoe Qwen2VL", rule=sizes.by_area, **_PACKED),
    **_rows("HunYuanVL HYV4VL", rule=sizes.by_area, row_by_row=True, resample=3, **_PACKED),
    **_rows("Glm4v Glm46V", rule=sizes.glm, **_PACKED),
    **_rows("Glmga", rule=sizes.glm, needs={"patch_expand_factor": 1}, **_PACKED),
    **_rows(
        "Cosmos3Edge", rule=sizes.glm, needs={"temporal_patch_size": 1}, order="HWC", **_PACKED
    ),
    **_rows("Ovis2_5", rule=sizes.ovis, **_PACKED),
    **_rows("PaddleOCRVL", rule=sizes.paddle, row_by_row=True, square_patches=True, **_PACKED),
    **_rows("VideoLlama3", layouts.video_llama3, sizes.by_area, floats=True),
    **_rows("Siglip2", layouts.siglip2, sizes.siglip2),
    **_rows("Gemma4", layouts.gemma4, sizes.gemma4),
}

#: What the others do that no layout here does.
REFUSED = {
    **dict.fromkeys(("EfficientLoFTR", "LightGlue", "SuperGlue"), "turns pairs of images grey"),
    **dict.fromkeys(("Kosmos2_5", "Pix2Struct"), "normalises each image by its own statistics"),
    **dict.fromkeys(("GlmImage", "Glm5Next", "MiniCPMV4_6"), "has a geometry of its own"),
    **dict.fromkeys(("Swin2SR", "ZoeDepth"), "pads with the mirrored image"),
    "Idefics": "returns a bare array",
    "ImageGPT": "maps colours to clusters",
    "Nougat": "crops margins by their content",
    "Owlv2": "blurs and resizes floats with SciPy",
    "VitMatte": "needs trimaps",
    "VitPose": "warps boxes",
}

#: Where the class with the torchvision backend does not follow its row.
REFUSED_TWINS = {
    "Fuyu": "drops the samples that have no image",
    "Vilt": "pads only for torch tensors",
}
