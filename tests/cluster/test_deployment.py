import json
import re
import subprocess
import sys

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from blockformer import __version__
from ray_cluster import ROOT

CLUSTER = ROOT / "cluster"


def test_the_launcher_file_fits_rays_schema_and_hides_the_dashboard():
    config = prepare_config(yaml.safe_load((CLUSTER / "aws.yaml").read_text()))
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert config["docker"]["image"].endswith(f":{__version__}")


def test_kuberay_pods_share_the_image_and_the_volume_behind_a_token():
    claim, ray_cluster, _ = yaml.safe_load_all((CLUSTER / "kuberay.yaml").read_text())
    spec = ray_cluster["spec"]
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["headGroupSpec"]["rayStartParams"]["dashboard-host"] == "127.0.0.1"
    assert f'"ray=={spec["rayVersion"]}"' in (CLUSTER / "Dockerfile").read_text()
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        [container], [volume] = pod["containers"], pod["volumes"]
        assert container["image"].endswith(f":{__version__}")
        assert volume["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
        assert container["volumeMounts"] == [{"name": volume["name"], "mountPath": container["workingDir"]}]


def test_the_limits_that_jobs_are_told_are_those_of_the_worker_groups():
    aws = yaml.safe_load((CLUSTER / "aws.yaml").read_text())
    spec = list(yaml.safe_load_all((CLUSTER / "kuberay.yaml").read_text()))[1]["spec"]
    told = spec["headGroupSpec"]["template"]["spec"]["containers"][0]["env"]
    for kind, key in (("CPU", "cpu"), ("GPU", "nvidia.com/gpu")):
        name, types = f"BLOCKFORMER_MAX_{kind}S", aws["available_node_types"].values()
        most = sum(node.get("max_workers", 0) * node["resources"].get(kind, 0) for node in types)
        assert f"{name}={most} " in aws["head_start_ray_commands"][-1]
        pods = [(g["maxReplicas"], g["template"]["spec"]["containers"][0]) for g in spec["workerGroupSpecs"]]
        most = sum(count * int(pod["resources"]["limits"].get(key, 0)) for count, pod in pods)
        assert {"name": name, "value": str(most)} in told


@pytest.mark.parametrize("words", [[sys.executable, "local.py", "--nodes", "0"], ["bash", "slurm.sbatch"]])
def test_a_script_explains_its_use(words):
    result = subprocess.run(words, cwd=CLUSTER, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr[:6]) == (2, "Usage:")


def test_grafana_shows_every_metric_of_ours_and_no_other():
    source = (ROOT / "platform/blockformer/distributed/metrics.py").read_text()
    panels = json.loads((ROOT / "dashboards/grafana.json").read_text())["panels"]
    queries = " ".join(target["expr"] for panel in panels for target in panel["targets"])
    shown = {name.removesuffix("_total") for name in re.findall(r"ray_(blockformer_\w+)", queries)}
    assert shown == set(re.findall(r'"(blockformer_\w+)"', source))
