import json

from tests.processes import python


def test_the_benchmark_runs_and_cleans_up(tmp_path):
    path = tmp_path / "volumes.json"
    python("-m", "benchmarks.volumes", "--toy", "--scratch", str(tmp_path), "--output", str(path))
    assert json.loads(path.read_text()).keys() >= {"machine", "graph", "in_memory", "large_slabs"}
    assert list(tmp_path.iterdir()) == [path]
