"""TensorFlow, run eagerly."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from benchmarks.jobs import Array, Job, Way, spatial_indices

_METHODS = {"linear": "bilinear", "cubic": "bicubic"}
_KERNELS = {"linear": "triangle", "cubic": "keyscubic"}


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if len(job.spatial) != 2:
        return
    x = tf.constant(inputs[0])
    window, stride = [1, job.window, job.window, 1], [1, job.stride, job.stride, 1]
    if job.kind in ("resize", "nearest"):
        # Its result is float32. Leaving it so spares the peer a rounding and a cast.
        method = _METHODS.get(job.method, job.method)
        yield Way(partial(tf.image.resize, x, job.size, method, antialias=not job.enlarges))
    elif job.kind == "gradient":
        yield Way(
            partial(
                tf.raw_ops.ScaleAndTranslateGrad,
                grads=x,
                original_image=tf.zeros(job.image),
                scale=np.divide(job.size, job.spatial).tolist(),
                translation=[0.0, 0.0],
                kernel_type=_KERNELS.get(job.method, job.method),
            )
        )
    elif job.kind == "patches":
        shape = (job.image[0], *job.grid, job.window, job.window, -1)
        extract = partial(tf.image.extract_patches, x, window, stride, [1] * 4, "VALID")
        yield Way(extract, lambda result: np.reshape(result, shape))
    elif job.kind == "fold" and job.window == job.stride:
        cells = tf.reshape(x, (job.image[0], *job.grid, -1))
        yield Way(partial(tf.nn.depth_to_space, cells, job.window))
    elif job.kind == "pool":
        pool = partial(tf.nn.max_pool_with_argmax, x, window, stride, "VALID")
        yield Way(pool, lambda result: np.asarray(result[0]))
    elif job.kind == "unpool":
        indices = spatial_indices(job, inputs[1]) * job.image[-1] + np.arange(job.image[-1])
        yield Way(
            partial(
                tf.raw_ops.MaxPoolGradWithArgmax,
                input=tf.zeros(job.image),
                grad=x,
                argmax=tf.constant(indices),
                ksize=window,
                strides=stride,
                padding="VALID",
            )
        )
