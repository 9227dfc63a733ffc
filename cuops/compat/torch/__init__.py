"""Drop-ins for the functions of ``torch.nn.functional``."""

from cuops.compat.torch.patches import fold, unfold
from cuops.compat.torch.pooling import max_pool1d, max_pool2d, max_pool3d
from cuops.compat.torch.resampling import interpolate
from cuops.compat.torch.unpooling import max_unpool1d, max_unpool2d, max_unpool3d

__all__ = [
    "fold",
    "interpolate",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "unfold",
]
