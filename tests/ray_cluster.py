"""A real Ray cluster on loopback, started with `ray start`, and stopped by process id."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from blockformer.distributed import privacy

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
# `ray start --address` refuses to stay on loopback, so a node is started as `ray.cluster_utils` does it.
NODE = """
import signal, sys
from ray._private import node, parameter

ports = dict(min_worker_port=0, max_worker_port=0, node_manager_port=0, dashboard_agent_listen_port=None)
size = dict(num_cpus=int(sys.argv[2]), num_gpus=0, object_store_memory=10**8, include_log_monitor=False)
started = node.Node(parameter.RayParams(gcs_address=sys.argv[1], **ports, **size), head=False)
print("Ray runtime started")
signal.pause()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until(condition, seconds=300):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def family(pid, title=""):
    """The living descendants of a process whose command line starts with `title`."""
    found = []
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                if child.status() != psutil.STATUS_ZOMBIE and " ".join(child.cmdline()).startswith(title):
                    found.append(child)
    return found


def kill(process):
    """SIGKILL a `Popen` and all its descendants, as a power cut would."""
    for victim in [process, *family(process.pid)]:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    process.wait()


class Head:
    """`folder` is where the nodes are started. A process with `env` joins the cluster."""

    def __init__(self, folder, cpus=2, options=(), env=None, port=None):
        self.folder, self.nodes = folder, []
        self.temp = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))
        (self.temp / "ray_bootstrap_config.yaml").write_text("{}")
        port, self.dashboard = port or free_port(), free_port()
        self.address, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{self.dashboard}"
        self.node_env = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")} | {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.temp),
            "RAY_TMPDIR": str(self.temp),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_worker_niceness": "0",
            **privacy.ENVIRONMENT,
            **(env or {}),
        }
        self.env = self.node_env | {"RAY_ADDRESS": self.address}
        command = [BIN / "ray", "start", "--head", "--block", f"--num-cpus={cpus}", f"--port={port}"]
        command += [f"--dashboard-port={self.dashboard}", f"--ray-client-server-port={free_port()}"]
        command += [f"--dashboard-agent-listen-port={free_port()}", "--object-store-memory=200000000"]
        self._start([*command, "--min-worker-port=0", "--max-worker-port=0", *options])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def add_node(self, cpus=1, prefix=()):
        """Returns the node's `Popen`, for `kill` and `family`."""
        return self._start([*prefix, sys.executable, "-c", NODE, self.address, str(cpus)])

    def submit(self, *command, options=(), cwd=ROOT):
        """Starts `ray job submit`, with both output streams in `stdout`."""
        until(lambda: listens(self.dashboard), 120)  # On a busy machine it starts after `ray start` returns.
        words = [BIN / "ray", "job", "submit", "--address", self.url, *options, "--", *map(str, command)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(words, env=self.node_env, cwd=cwd, **pipes)

    def stop(self):
        while self.nodes:
            kill(self.nodes.pop())
        shutil.rmtree(self.temp, ignore_errors=True)

    def _start(self, command):
        log = self.temp / f"node-{len(self.nodes)}.log"
        with log.open("w") as output:
            node = subprocess.Popen(
                command,
                env=self.node_env | {"PYTHONUNBUFFERED": "1"},
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        self.nodes.append(node)
        try:
            until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
            assert node.poll() is None, log.read_text()
        except BaseException:
            self.stop()
            raise
        return node
