"""The CUDA kernels."""

from cuops.kernels.cuda import (
    clip,
    corners,
    device,
    gather,
    patches,
    pooling,
    preprocess,
    scatter,
    take,
    tiling,
)

DEVICE = device
KERNELS = {
    "clip_to_range": clip.clip_to_range,
    "blend_corners": corners.blend_corners,
    "gather": gather.gather,
    "extract_patches": patches.extract_patches,
    "fold_patches": patches.fold_patches,
    "cut_tiles": tiling.cut_tiles,
    "add_tiles": tiling.add_tiles,
    "finish_tiles": tiling.finish_tiles,
    "max_pool": pooling.max_pool,
    "max_unpool": pooling.max_unpool,
    "pick": pooling.pick,
    "preprocess": preprocess.preprocess,
    "place": preprocess.place,
    "scatter": scatter.scatter,
    "unscatter": scatter.unscatter,
    "take": take.take,
    "repeat": take.repeat,
    "blend_corners_view": corners.blend_corners,
    "gather_view": gather.gather,
    "take_view": take.take,
    "repeat_view": take.repeat,
}
