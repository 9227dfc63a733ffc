"""Votes, beside nnU-Net's resampler and beside a resize of each label's mask."""

from functools import partial

import numpy as np
from nnunetv2.preprocessing.resampling.default_resampling import resample_data_or_seg_to_shape

import cuops
from benchmarks.jobs import Array, Shape, Way
from benchmarks.scans.contest import Case, Contest, Setting
from benchmarks.scans.data import regions

# From an odd length no sample lies halfway between two voxels, so ties are rare.
_TIES = 1e-3


def _vote(labels: Array, size: Shape, setting: Setting) -> Way:
    x = setting.placed(labels)
    return Way(lambda: cuops.resize(x, size, reduce="vote", method="linear", antialias=False))


def _beside_nnunet(count: int, setting: Setting) -> Contest:
    labels, size = regions(setting.sized(97, 97, 97), count), setting.sized(81, 121, 121)
    spacings = (1, 1, 1), np.divide(labels.shape, size)

    def nnunet() -> Array:
        result = resample_data_or_seg_to_shape(labels[None], size, *spacings, is_seg=True, order=1)
        return np.asarray(result[0])

    return Contest(_vote(labels, size, setting), {"nnU-Net": Way(nnunet)}, ties=_TIES)


def _beside_masks(count: int, setting: Setting) -> Contest:
    labels, size = regions(setting.sized(193, 193, 193), count), setting.sized(161, 241, 241)

    def each_mask() -> Array:
        winner, most = np.zeros(size, labels.dtype), np.zeros(size, np.float32)
        for label in range(count):
            mask = (labels == label).view(np.uint8)
            weight = cuops.resize(mask, size, antialias=False, dtype="float32")
            np.copyto(winner, label, where=weight > most)
            np.maximum(most, weight, out=most)
        return winner

    return Contest(_vote(labels, size, setting), {"cuops by masks": Way(each_mask)}, ties=_TIES)


CASES: dict[str, Case] = {
    **{f"vote: 97³ to 81×121×121, {n} labels": partial(_beside_nnunet, n) for n in (3, 14, 100)},
    "vote: 193³ to 161×241×241, 14 labels": partial(_beside_masks, 14),
}
