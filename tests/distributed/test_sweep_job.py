import json
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest
import torch

from planted_maps import read_table
from ray_cluster import family, kill, until
from training_runs import finished, job, mlflow_runs, unbroken, weights

pytestmark = pytest.mark.ray

EASY = {"kind": "paper", "length": [200_000, 600_000], "blocks": [1]}
CHANGES = {
    "data.simulator": EASY,
    "data.train_batches": 300,
    "model.features": "scaled",
    "learning_rate": 1e-2,
    "checkpoints": 6,
}
SWEEP = {
    "base": "smoke",
    "fixed": CHANGES,
    "arms": {"first": {"learning_rate": 1e-9}, "second": {}, "idle": {"learning_rate": 1e-9}},
    "asha": {"rungs": 1, "reduction": 2},
    "suite": {"blocks": [1, 4], "maps": 40},
}


@pytest.fixture(scope="module")
def swept(head, new_store, tmp_path_factory):
    """A sweep whose driver was killed in the middle of its second trial, and then submitted again."""
    root = tmp_path_factory.mktemp("sweep")
    out, store = root / "swept", new_store(root / "swept")
    (root / "sweep.json").write_text(json.dumps(SWEEP))
    words = ["--config", root / "sweep.json", "--parallel", 1, "--out", out]
    driver = job("sweep", *words, env=head.env)
    until(lambda: list(out.glob("trials/second/checkpoints/step-*")) or driver.poll() is not None)
    assert driver.poll() is None, driver.communicate()[0]
    kill(driver)
    before = (out / "trials/first/run.json").stat().st_mtime_ns
    log = finished(head.submit("python", "jobs/sweep.py", *words, options=["--working-dir", "."]))
    assert (out / "trials/first/run.json").stat().st_mtime_ns == before, log
    return out, store


def test_a_killed_sweep_resumes_and_stops_the_hopeless_trial(swept):
    out, _ = swept
    table = read_table(out / "results.tsv").set_index("trial")
    assert list(table["status"].items()) == [
        ("second", "finished"),
        ("first", "finished"),
        ("idle", "stopped"),
    ]
    assert table["samples"]["idle"] == table["samples"]["first"] / 2
    assert torch.equal(weights(out), weights(out / "trials/second"))
    assert not (out / "shards").exists()


def test_the_trial_that_was_cut_short_has_the_weights_of_an_unbroken_run(swept):
    assert torch.equal(weights(swept[0] / "trials/second"), unbroken.__wrapped__(**CHANGES))


def test_each_trial_is_one_nested_mlflow_run(swept):
    out, store = swept
    client, [parent] = mlflow_runs(store, "swept")
    nested = f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    children = sorted(client.search_runs([parent.info.experiment_id], nested), key=lambda r: r.info.run_name)
    assert [(run.info.run_name, run.info.status) for run in children] == [
        ("first", "FINISHED"),
        ("idle", "KILLED"),
        ("second", "FINISHED"),
    ]
    steps = [metric.step for metric in client.get_metric_history(children[2].info.run_id, "train_loss")]
    assert sorted(steps) == [50, 100, 150, 200, 250, 300]
    best = read_table(out / "results.tsv")["error"][0]
    assert parent.data.metrics["suite_error"] == pytest.approx(best, rel=1e-3)


def test_the_dashboard_serves_the_runs_on_loopback_and_leaves_nothing_running(swept):
    command = [sys.executable, "-m", "blockformer", "dashboard", swept[0]]
    dashboard = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        url, _, page = dashboard.stdout.readline().strip().partition("/#")
        query = f"{url}/api/2.0/mlflow/experiments/get?experiment_id={page.split('/')[2]}"
        assert json.load(build_opener(ProxyHandler({})).open(query))["experiment"]["name"] == "blockformer"
        servers = family(dashboard.pid)
        listening = [c.laddr.ip for s in servers for c in s.net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        dashboard.terminate()
        assert dashboard.wait(30) == 0
        assert not any(server.is_running() for server in servers)
    finally:
        kill(dashboard)
