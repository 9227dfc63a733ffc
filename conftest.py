"""What pytest leaves out of a folder. A path named on the command line is always collected."""

from pathlib import Path

#: These need deep-learning frameworks, several gigabytes of memory, or other builds.
APART = [
    Path(__file__).parent / name
    for name in (
        *("tests/peers", "tests/torchvision", "tests/large"),
        *("docs/libraries.md", "docs/migrating.md", "docs/processors.md", "docs/scans.md"),
        *("tests/test_install.py", "tests/kernels/simd/test_planted_faults.py"),
    )
]


def pytest_ignore_collect(collection_path):
    return True if collection_path in APART or _has_nothing_to_run(collection_path) else None


def _has_nothing_to_run(path):
    """The search for doctests would import such a module, and some import CuPy."""
    is_plain_module = path.suffix == ".py" and not path.name.startswith("test_")
    return is_plain_module and ">" * 3 not in path.read_text("utf-8")
