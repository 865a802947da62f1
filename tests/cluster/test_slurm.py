"""cluster/slurm.sbatch on a real Slurm of two nodes, both on this machine.

Slurm's daemons need root. They also resolve no address while 127.0.0.1 is the only one, so in a network
namespace, first run `ip address add 127.0.0.2/8 dev lo`.
"""

import os
import shutil
import socket
import subprocess
import sys

import pandas as pd
import pytest

from ray_cluster import BIN, ROOT, free_port, kill, psutil, until

pytestmark = [
    pytest.mark.ray,
    pytest.mark.drill,
    # These daemons authenticate nobody, so nobody else may be able to reach them.
    pytest.mark.skipif(
        sum(link.isup for link in psutil.net_if_stats().values()) > 1, reason="needs a private network"
    ),
    pytest.mark.skipif(not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs Slurm and root"),
]

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
KillWait=1
StateSaveLocation={folder}
SlurmctldPidFile={folder}/control.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
NodeName=a NodeHostname={host} NodeAddr=127.0.0.2 Port={ports[1]} CPUs=4
NodeName=b NodeHostname={host} NodeAddr=127.0.0.2 Port={ports[2]} CPUs=4
PartitionName=all Nodes=a,b Default=YES
"""
JOB = """
import subprocess, sys, ray
ray.init(logging_level="ERROR")
print("CPUs of the nodes:", [node["Resources"]["CPU"] for node in ray.nodes()], flush=True)
ray.shutdown()
sys.exit(subprocess.call(["blockformer", "sweep", "--preset", "smoke", "--out", "swept"]) or 7)
"""


@pytest.fixture
def slurm(tmp_path):
    host, ports = socket.gethostname().partition(".")[0], [free_port() for _ in range(3)]
    (tmp_path / "slurm.conf").write_text(CONFIG.format(host=host, ports=ports, folder=tmp_path))
    env = os.environ | {
        "SLURM_CONF": str(tmp_path / "slurm.conf"),
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
    }
    commands = (["slurmctld", "-D"], ["slurmd", "-D", "-N", "a"], ["slurmd", "-D", "-N", "b"])
    daemons = [subprocess.Popen(command, env=env) for command in commands]
    try:
        until(lambda: subprocess.check_output(["sinfo", "-h", "-o", "%D %t"], env=env) == b"2 idle\n", 60)
        yield env
    finally:
        subprocess.run(["scancel", "--name", "blockformer"], env=env, check=False)
        until(lambda: not subprocess.run(["squeue", "-h"], env=env, capture_output=True).stdout, 60)
        for daemon in daemons:
            kill(daemon)


def test_a_sweep_runs_on_the_allocation_and_the_job_has_its_status(slurm, tmp_path):
    options = ["--wait", "--cpus-per-task=1", "--output=job.log", ROOT / "cluster/slurm.sbatch"]
    job = subprocess.run(
        ["sbatch", *options, sys.executable, "-c", JOB], env=slurm, cwd=tmp_path, timeout=240
    )
    log = (tmp_path / "job.log").read_text()
    assert job.returncode == 7, log
    assert "CPUs of the nodes: [1.0, 1.0]" in log
    assert len(pd.read_csv(tmp_path / "swept/results.tsv", sep="\t")) == 4
