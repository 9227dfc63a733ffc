"""The sine that `preprocess` computes on the device, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu

KERNEL = """
__global__ void both(const double* angles, double* results) {
    results[2 * threadIdx.x] = sine(angles[threadIdx.x]);
    results[2 * threadIdx.x + 1] = cosine(angles[threadIdx.x]);
}
"""
ONE = 1 << 200


def exact_sine_and_cosine(angle):
    """Taylor's series in fixed point."""
    x, term, sums = int(Fraction(angle) * ONE), ONE, [0, 0, 0, 0]
    for power in range(130):
        sums[power % 4] += term
        term = term * x // (ONE * (power + 1))
    return Fraction(sums[1] - sums[3], ONE), Fraction(sums[0] - sums[2], ONE)


@pytest.mark.parametrize("machine_code", [False, True])
def test_emulated_sines_are_as_good_as_correctly_rounded(needs_emulator, machine_code):
    from cuops.kernels.cuda import driver, sources

    halves = np.pi * np.array([n for n in range(-8, 9) if n]) / 2  # where digits cancel
    random = np.random.default_rng(0).uniform(-4 * np.pi, 4 * np.pi, 976)
    angles = np.concatenate([halves, np.nextafter(halves, 0), 10.0 ** -np.arange(16), random])
    with emulated_gpu(machine_code=machine_code):
        function = driver.compile_kernel(sources.text("preprocess_sine.cuh") + KERNEL, "both")
        results = cuops.to_device(np.zeros((len(angles), 2)))
        function((1,), (len(angles),), (cuops.to_device(angles), results))
        results = cuops.to_numpy(results)
    for angle, pair in zip(angles, results, strict=True):
        for actual, exact in zip(pair, exact_sine_and_cosine(angle), strict=True):
            assert abs(Fraction(actual) - exact) <= 0.501 * np.spacing(abs(actual)), angle
