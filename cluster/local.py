"""A Ray cluster of several nodes on this machine: on loopback, behind a random token. Ctrl-C stops it.

In another shell: source runs/cluster/env && ray job submit -- python jobs/train.py --preset smoke
"""

import os
import secrets
import shlex
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from blockformer.distributed import privacy

ROOT = Path(__file__).resolve().parents[1]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--nodes", type=click.IntRange(1, 64), default=2, help="Besides the head, which has no CPU.")
@click.option("--cpus", type=click.IntRange(1), default=1, help="Of each node.")
@click.option("--gpus", type=click.IntRange(0), default=0, help="Of the first node.")
@click.option("--port", type=click.IntRange(1024, 65535), default=8265, help="Of the dashboard and job API.")
@click.option(
    "--state",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / "runs/cluster",
    help="Where to write `env`, and the links that Prometheus follows.",
)
def main(nodes: int, cpus: int, gpus: int, port: int, state: Path) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise click.BadParameter(f"{port} is in use. Choose another.", param_hint="--port") from None
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        # A short path, because Ray's sockets lie below it.
        temp = Path(stack.enter_context(tempfile.TemporaryDirectory("", "ray", "/tmp", True)))
        _prepare(temp)
        from ray.cluster_utils import Cluster  # Ray reads its variables when it is imported.

        cluster = Cluster()
        stack.callback(cluster.shutdown)
        common = {"object_store_memory": 500_000_000, "dashboard_agent_listen_port": 0}
        cluster.add_node(num_cpus=0, include_dashboard=True, dashboard_port=port, **common)
        for number in range(1, nodes + 1):
            # In a shared folder, each node would replace a job's --working-dir under the running job.
            own = {"num_gpus": gpus * (number == 1), "runtime_env_dir_name": f"resources-{number}"}
            node = cluster.add_node(num_cpus=cpus, **own, **common)
            raylet = node.all_processes["raylet"][0].process.pid
            click.echo(f"Node {number} is up. To see a job outlive it: kill -9 {raylet}")
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # After Ray has set its own.
            signal.signal(ending, signal.default_int_handler)
        _publish(state, temp, port, stack)
        click.echo(f"The cluster is ready. In another shell: source {shlex.quote(str(state / 'env'))}")
        while True:
            signal.pause()


def _prepare(temp: Path) -> None:
    (temp / "token").write_text(secrets.token_hex(32))
    for name in ("RAY_ADDRESS", "RAY_AUTH_TOKEN"):
        os.environ.pop(name, None)
    os.environ.update(privacy.ENVIRONMENT, RAY_AUTH_MODE="token")
    os.environ.update(RAY_AUTH_TOKEN_PATH=str(temp / "token"), RAY_TMPDIR=str(temp))
    # So that a job's `python`, `jobs/train.py` and `--out runs/x` mean what they do without Ray.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.chdir(ROOT)
    with suppress(FileExistsError), (Path.home() / privacy.BOOTSTRAP_FILE).open("x") as file:
        file.write("{}\n")


def _publish(state: Path, temp: Path, port: int, stack: ExitStack) -> None:
    state.mkdir(parents=True, exist_ok=True)
    for name in ("env", "token", "targets.json"):
        (state / name).unlink(missing_ok=True)
        stack.callback((state / name).unlink, missing_ok=True)
    (state / "token").symlink_to(temp / "token")
    (state / "targets.json").symlink_to(temp / "ray/session_latest/prom_metrics_service_discovery.json")
    (state / "env").write_text(
        "unset RAY_AUTH_TOKEN\n"
        f"export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH={temp}/token\n"
        f"export RAY_API_SERVER_ADDRESS=http://127.0.0.1:{port}\n"
    )


if __name__ == "__main__":
    main()
