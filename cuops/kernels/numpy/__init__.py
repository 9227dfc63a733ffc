"""The NumPy kernels: the reference for every op, which take every plan."""

from cuops.core import host
from cuops.kernels.numpy import (
    block_mean,
    clip,
    corners,
    extreme,
    gather,
    patches,
    pooling,
    preprocess,
    scatter,
    take,
    tiling,
    vote,
    weighted_mean,
)

DEVICE = host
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
    "place": preprocess.place,
    "scatter": scatter.scatter,
    "unscatter": scatter.unscatter,
    "take": take.take,
    "repeat": take.repeat,
    "vote": vote.vote,
    "extreme": extreme.extreme,
    "weighted_mean": weighted_mean.weighted_mean,
    "block_mean": block_mean.block_mean,
}
