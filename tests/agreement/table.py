"""Rows, their bars, and how a row is measured."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np

CASES = 500
RECORDED_SEEDS = (0, 1, 2, 3)
FOLDER = Path(__file__).parent


class Bar(NamedTuple):
    name: str
    most: float  # the largest error allowed
    relative: bool = False  # to the range of the data


EQUAL = Bar("equal", 0)
ONE_LEVEL = Bar("1 level", 1)
CLOSE = Bar("1e-5 of the range", 1e-5, relative=True)


class Trial(NamedTuple):
    """One call made both ways. Each gives a NumPy array, or a tuple of them."""

    data: np.ndarray  # whose range a relative bar refers to
    ours: Callable
    theirs: Callable


class Row(NamedTuple):
    method: str  # with the dtype, and unique within its library
    call: str  # as a user would write it
    bar: Bar
    trial: Callable[[int], Trial]  # from a seed
    miss: str = ""  # if `bar` is looser than the promise: why, and by how much


class Library(NamedTuple):
    name: str
    version: Callable[[], str]
    rows: list[Row]

    @property
    def key(self):
        return self.name.lower().replace(" ", "-")

    @property
    def record(self):
        return FOLDER / "recorded" / f"{self.key}.npz"


def installed(distribution):
    return lambda: metadata.version(distribution)


def libraries():
    modules = (f"{__package__}.{path.stem}" for path in sorted(FOLDER.glob("rows_*.py")))
    return [library for name in modules for library in importlib.import_module(name).LIBRARIES]


def parts(result):
    return [np.asarray(part) for part in (result if isinstance(result, tuple) else [result])]


@dataclass
class Tally:
    row: Row
    cases: int = 0
    values: int = 0
    equal: int = 0
    largest_error: float = 0
    worst_seed: int | None = None

    def add(self, seed, trial, expected):
        self.cases += 1
        for got, want in zip(parts(trial.ours()), expected, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), f"seed {seed}"
            same = (got == want) | ((got != got) & (want != want))
            self.values += same.size
            self.equal += int(same.sum())
            error = _largest_difference(got[~same], want[~same])
            if self.row.bar.relative:
                error /= _range(trial.data)
            if error > self.largest_error:
                self.largest_error, self.worst_seed = error, seed

    def check(self):
        bar = self.row.bar
        assert self.values
        assert self.largest_error <= bar.most, f"{self.row.method}, seed {self.worst_seed}"


def _largest_difference(got, want):
    if got.dtype.kind in "iub":  # exactly, even in 64 bits
        return float(np.max(np.abs(got.astype(object) - want.astype(object)), initial=0))
    differences = np.abs(got.astype("c16") - want.astype("c16"))
    return float(np.nan_to_num(differences, nan=np.inf, posinf=np.inf).max(initial=0))


def _range(data):
    """From the least value to the greatest, with 0 among them: a sample outside the input is 0."""
    values = np.abs(data) if data.dtype.kind == "c" else data.astype("f8")
    return float(values.max(initial=0) - values.min(initial=0)) or 1


def measure(row, seeds):
    """Against the real library."""
    tally = Tally(row)
    for seed in seeds:
        trial = row.trial(seed)
        tally.add(seed, trial, parts(trial.theirs()))
    return tally
