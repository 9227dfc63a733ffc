"""Execute notebooks in a real kernel, and store them with their outputs."""

import argparse
import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tests.manual.notebooks import FOLDER, WITH_PEERS, checked_backend, path_of
from tests.processes import ROOT


def executed(path, first=None):
    """The notebook with new outputs. The code `first` runs in the kernel before its cells."""
    notebook = nbformat.read(path, as_version=4)
    if first:
        notebook.cells.insert(0, nbformat.v4.new_code_cell(first))
    client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return client.execute(cwd=FOLDER, env=environment, transport_encryption="auto")


def main():
    parser = argparse.ArgumentParser("python -m tools.notebook_outputs", description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: all but the detector's")
    for path in parser.parse_args().notebooks or map(path_of, WITH_PEERS):
        notebook = executed(path)
        backend = checked_backend(notebook)
        nbformat.write(notebook, path)
        print(f"{path.name}: {backend} backend, {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
