#!/usr/bin/env bash
# A Ray cluster of several nodes on this machine: on loopback, behind a random token. Ctrl-C stops it.
#
# Usage: cluster/local.sh [WORKER_NODES [CPUS_EACH]]      (default: 2 nodes of 1 CPU, and a head that has none)
# Then, in another shell: source runs/cluster/env && ray job submit -- python jobs/train.py --preset smoke
set -euo pipefail

workers=${1:-2} cpus=${2:-1}
port=${RAY_PORT:-6379} dashboard_port=${RAY_DASHBOARD_PORT:-8265}
if ! [[ $# -le 2 && $workers =~ ^[1-9][0-9]?$ && $cpus =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: cluster/local.sh [WORKER_NODES [CPUS_EACH]], with 1 to 99 nodes." >&2
    exit 2
fi

# Jobs start in this folder, so `jobs/train.py` and `--out runs/x` mean the same as they do without Ray.
cd "$(dirname "$0")/.."
[[ -d .venv/bin ]] && PATH=$PWD/.venv/bin:$PATH
state=${CLUSTER_STATE:-$PWD/runs/cluster}
for busy in "$port" "$dashboard_port"; do
    if (: <"/dev/tcp/127.0.0.1/$busy") 2>/dev/null; then
        echo "Port $busy is in use. Stop that program, or set RAY_PORT and RAY_DASHBOARD_PORT." >&2
        exit 2
    fi
done

temp=$(mktemp -d /tmp/ray.XXXX) # Short, because Ray's sockets lie below it.
pids=()
stop() {
    # By process group: `ray stop` would also kill every other cluster of this user.
    for pid in "${pids[@]}"; do kill -- "-$pid" 2>/dev/null || true; done
    wait
    rm -rf "$temp" "$state/env" "$state/targets.json"
}
trap stop EXIT
trap 'exit 130' INT TERM HUP

python -c 'import secrets; print(secrets.token_hex(32))' >"$temp/token"
unset RAY_ADDRESS RAY_AUTH_TOKEN
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=$temp/token RAY_TMPDIR=$temp PYTHONUNBUFFERED=1
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 GLOO_SOCKET_IFNAME=lo # Keep the listeners on loopback.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=
# Without this file, a head asks cloud metadata addresses what it runs on.
[[ -e ~/ray_bootstrap_config.yaml ]] || echo '{}' >~/ray_bootstrap_config.yaml

start_node() {
    local log=$temp/node-${#pids[@]}.log
    : >"$log"
    set -m # Gives the node its own process group.
    ray start --block --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 \
        --object-store-memory=500000000 "$@" >"$log" 2>&1 </dev/null &
    set +m
    pids+=($!)
    until grep -q "Ray runtime started" "$log"; do
        kill -0 $! 2>/dev/null || { cat "$log" >&2; exit 1; }
        sleep 0.5
    done
}

start_node --head --port="$port" --num-cpus=0 --num-gpus=0 \
    --dashboard-host=127.0.0.1 --dashboard-port="$dashboard_port" --ray-client-server-port=0
for ((node = 1; node <= workers; node++)); do
    # The first node gets this machine's GPUs, so that none is counted twice.
    if ((node == 1)); then gpus=(); else gpus=(--num-gpus=0); fi
    start_node --address="127.0.0.1:$port" --num-cpus="$cpus" "${gpus[@]}"
    echo "Node $node is up. To cut its power: kill -9 -- -${pids[node]}"
done

mkdir -p "$state"
ln -sf "$temp/ray/session_latest/prom_metrics_service_discovery.json" "$state/targets.json"
cat >"$state/env" <<END
unset RAY_AUTH_TOKEN
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN_PATH=$temp/token RAY_API_SERVER_ADDRESS=http://127.0.0.1:$dashboard_port
END
echo "The cluster is ready. In another shell: source $state/env"
wait "${pids[0]}"
