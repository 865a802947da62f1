#!/usr/bin/env bash
# Start Ray on every node of a Slurm allocation, run one command on it, and leave with that command's status.
# Submit it from an activated environment, in a folder that all nodes share:
#
#   sbatch --nodes=4 --cpus-per-task=32 --gpus-per-node=1 cluster/slurm.sbatch blockformer train --out runs/a
#
# A job that is preempted and requeued resumes by itself. After a time limit, submit the same line again.
#
#SBATCH --job-name=blockformer
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
set -euo pipefail

if [[ $# -eq 0 || -z ${SLURM_JOB_ID:-} ]]; then
    echo "Usage: sbatch [OPTIONS] cluster/slurm.sbatch COMMAND [ARGUMENT...]" >&2
    exit 2
fi

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 5000 * 2)) # Two jobs may share a node.
host=$(sinfo --noheader --Node --nodes="${nodes[0]}" --Format=NodeAddr:255 | awk 'NR == 1 { print $1 }')
address=$(python -c 'import socket, sys; print(socket.gethostbyname(sys.argv[1]))' "$host"):$port

# The token is in the environment only: a command line can be read by every user of the node.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
export RAY_TMPDIR=/tmp/ray-$SLURM_JOB_ID # Slurm's TMPDIR is often too long for Ray's sockets.
export SLURM_EXPORT_ENV=ALL
# Without this file, a head asks cloud metadata addresses what it runs on.
[[ -e ~/ray_bootstrap_config.yaml ]] || echo '{}' >~/ray_bootstrap_config.yaml

# Left alone, Ray would count the whole host's CPUs. Slurm ends these steps with the job.
steps=()
start_node() {
    srun --overlap --nodes=1 --ntasks=1 --nodelist="$1" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
        ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --min-worker-port=0 --max-worker-port=0 \
        --dashboard-agent-listen-port=0 --object-store-memory=1000000000 "${@:2}" >&2 &
    steps+=($!)
}

# This script runs on the first node.
start_node "${nodes[0]}" --head --node-ip-address="${address%:*}" --port="$port" \
    --include-dashboard=false --ray-client-server-port=$((port + 1))
until (: <"/dev/tcp/${address/://}") 2>/dev/null; do
    kill -0 $! 2>/dev/null || exit 1
    sleep 1
done
for node in "${nodes[@]:1}"; do start_node "$node" --address="$address"; done

# A job sizes itself by the nodes that it finds, so all must have joined.
export RAY_ADDRESS=$address
python - "${steps[@]}" <<'END'
import os, sys, time, ray

ray.init(logging_level="ERROR")
steps, deadline = sys.argv[1:], time.monotonic() + 600
while (alive := sum(node["Alive"] for node in ray.nodes())) < len(steps):
    if time.monotonic() > deadline or not all(os.path.exists(f"/proc/{pid}") for pid in steps):
        sys.exit(f"Only {alive} of {len(steps)} nodes joined Ray. Their messages are above.")
    time.sleep(1)
END

"$@"
