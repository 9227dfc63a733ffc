"""A processor's settings, and the arguments of `preprocess` that they stand for."""

from typing import Any, Self

import numpy as np

#: A pixel's red, green and blue, or None for the pixel that is normalised to zero.
Fill = tuple[int, ...] | None


class Settings:
    """By transformers' names. One that the class does not have is None.

    `like` is the arithmetic of the processor's backend, and `floats` keeps bytes from the result.
    """

    def __init__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle and copy ask for their hooks
            raise AttributeError(name)
        return None

    def but(self, **changes: Any) -> Self:
        return type(self)(vars(self) | changes)

    def sampling(self, resample: int | None) -> dict[str, Any]:
        """For Pillow's filter of this number, or None where nothing is resized."""
        from PIL import Image

        method = "bilinear" if resample is None else Image.Resampling(resample).name.lower()
        if self.like != "torch":
            return {"like": self.like, "method": method}
        if method == "nearest":
            return {"like": "torch", "method": "nearest-exact"}
        return {"like": "torch", "method": method, "antialias": True}

    def values(self) -> tuple[dict[str, Any], tuple[float, ...]]:
        """The arguments that normalise, and the pixel that they turn to zero."""
        gain, zero = np.ones(3), np.zeros(3)
        if not (self.do_rescale or self.do_normalize or self.include_top or self.floats):
            return {}, (0, 0, 0)
        if self.do_rescale:
            gain *= self.rescale_factor
            zero += bool(self.rescale_offset) / gain
        if self.do_normalize:
            zero += np.divide(self.image_mean, gain)
            gain /= self.image_std
        if self.include_top:
            gain /= self.image_std
        if self.do_flip_channel_order:
            gain, zero = gain[::-1], zero[::-1]
        # With the mean as this very product, padding comes out as exactly zero.
        arguments = {"rescale": tuple(gain.tolist()), "mean": tuple((zero * gain).tolist())}
        return arguments, tuple(zero.tolist())
