import pytest
from click.testing import CliRunner

from blockformer import InputError
from blockformer.cli import main
from ray_cluster import Head
from training_runs import finished


@pytest.mark.ray
def test_ray_gives_the_samples_of_one_process_and_mlflow_keeps_them(files, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    from blockformer.distributed.populations import ray_executor

    def refuse():
        raise InputError("Choose another model.")

    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    arguments = ["posterior", *files.arguments, "--truth", str(files.truth), "--out"]
    assert CliRunner().invoke(main, [*arguments, str(tmp_path / "here")]).exit_code == 0
    with ray_executor() as executor:
        result = CliRunner().invoke(main, [*arguments, str(tmp_path / "ray"), "--ray"])
        assert result.exit_code == 0, result.output
        with pytest.raises(InputError, match=r"^Choose another model\.$"):
            executor([refuse])
    for name in ("posterior.tsv", "posterior.parquet"):
        assert (tmp_path / "ray" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()

    client = MlflowClient(f"sqlite:///{tmp_path}/ray/mlflow/mlflow.db")
    (run,) = client.search_runs(
        [client.get_experiment_by_name("blockformer").experiment_id], "params.seed = '0'"
    )
    assert run.info.status == "FINISHED"
    assert [metric.step for metric in client.get_metric_history(run.info.run_id, "wasserstein")] == [1, 2]
    assert {"posterior.parquet", "posterior.html"} <= {
        file.path for file in client.list_artifacts(run.info.run_id)
    }


@pytest.mark.ray
@pytest.mark.drill
def test_a_submitted_job_gives_the_table_of_one_process(files, tmp_path):
    words = [*files.arguments, "--method", "npe-transf", "--set", "npe.simulations=100"]
    with Head(tmp_path) as head:
        command = ["python", "jobs/posterior.py", *words, "--out", tmp_path / "job"]
        finished(head.submit(*command, options=["--working-dir", "."]))
    assert (tmp_path / "job/posterior.tsv").read_text() == CliRunner().invoke(
        main, ["posterior", *words]
    ).stdout
    assert (tmp_path / "job/mlflow/mlflow.db").exists()
