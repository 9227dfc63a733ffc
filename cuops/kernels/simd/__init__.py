"""The compiled SIMD kernels. NumPy's take the plans that these lack or decline."""

from cuops.core import host
from cuops.kernels.simd import (
    block_mean,
    corners,
    gather,
    patches,
    pooling,
    preprocess,
    scatter,
    selection,
    take,
    tiling,
    weighted_mean,
)

DEVICE = host
KERNELS = {
    "blend_corners": corners.blend_corners,
    "block_mean": block_mean.block_mean,
    "gather": gather.gather,
    "sampled": gather.sampled,
    "weighted_mean": weighted_mean.weighted_mean,
    "extract_patches": patches.extract_patches,
    "fold_patches": patches.fold_patches,
    "cut_tiles": tiling.cut_tiles,
    "add_tiles": tiling.add_tiles,
    "finish_tiles": tiling.finish_tiles,
    "max_pool": pooling.max_pool,
    "max_unpool": pooling.max_unpool,
    "pick": pooling.pick,
    "preprocess": preprocess.preprocess,
    "scatter": scatter.scatter,
    "vote": selection.vote,
    "extreme": selection.extreme,
    "take": take.take,
    "repeat": take.repeat,
}
