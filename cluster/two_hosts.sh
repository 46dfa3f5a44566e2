#!/usr/bin/env bash
# Tries cluster/morph.yaml on two hosts made from Linux namespaces. As root:
#
#   cluster/two_hosts.sh [VENV]
#
# VENV, by default .venv, has MORPH with the extras `cluster` and `reverb`.
#
# There are three machines: a laptop, on which the steps below run, a head and a worker. Each has
# its own network, processes, home, /tmp and /dev/shm. A bridge joins them, and no route leads out.
# So the hosts cannot install anything. They borrow VENV in place of the launcher's pip command,
# and import MORPH from the copy that Ray sends them.
set -euo pipefail

script=$(realpath "$0")
checkout=$(dirname "$(dirname "$script")")
laptop=192.0.2.1
head=192.0.2.2
worker=192.0.2.3
launcher=/tmp/morph.yaml
dashboard=http://127.0.0.1:8265
small=(actors/small.yaml learner/small.yaml replay/small.yaml)
# When the first process of a PID namespace ends, the kernel ends all the others in it.
isolated=(unshare --net --mount --uts --ipc --pid --mount-proc --kill-child)

fail() {
    echo "two_hosts: $*" >&2
    exit 1
}

step() {
    printf '\n== %s (%d s)\n' "$1" "$SECONDS"
}

# wait_for SECONDS WHAT COMMAND...
wait_for() {
    local deadline=$((SECONDS + $1)) what=$2
    shift 2
    until "$@" &> /dev/null; do
        ((SECONDS < deadline)) || fail "gave up waiting for $what"
        sleep 1
    done
}

ray() {
    timeout --foreground 600 "$venv/bin/ray" "$@"
}

on() {
    local address=$1
    shift
    ssh -F none -i ~/key -o StrictHostKeyChecking=no -o LogLevel=error -o BatchMode=yes \
        -o ConnectTimeout=5 "morph@$address" "$@"
}

http_status() {
    curl --silent --max-time 10 --output /dev/null --write-out '%{http_code}' "$@" || true
}

answers() {
    [[ $(http_status "${@:2}") == "$1" ]]
}

# Gives this machine a name, and an empty home, /run, /tmp and /dev/shm.
become() {
    hostname "$1"
    ip link set lo up
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    mkdir -m 700 "$HOME"
    mkdir -m 1777 /run/tmp
    local kept
    for kept in "$checkout" "$venv"; do
        if [[ $kept == /tmp/* ]]; then
            mkdir -p "/run$kept"
            mount --bind "$kept" "/run$kept"
        fi
    done
    mount --rbind /run/tmp /tmp
}

# be_host NAME ADDRESS PUBLIC_KEY
be_host() {
    become "$1"
    wait_for 30 "$1's link" ip link show eth0
    ip address add "$2/24" dev eth0
    ip link set eth0 up
    mkdir /run/sshd ~/.ssh
    echo "$3" > ~/.ssh/authorized_keys
    ssh-keygen -q -t ed25519 -N '' -f /run/host_key
    exec "$(command -v sshd)" -D -e -f /dev/null -h /run/host_key -o LogLevel=error \
        -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no
}

has_own_network() {
    [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]
}

# start_host NAME ADDRESS
start_host() {
    "${isolated[@]}" bash "$script" --host "$venv" "$1" "$2" "$(< ~/key.pub)" &
    local pid=$!
    wait_for 10 "$1's namespaces" has_own_network "$pid"
    ip link add "to-$1" type veth peer name eth0 netns "$pid"
    ip link set "to-$1" master bridge0 up
    wait_for 30 "$1's sshd" on "$2" true
}

make_machines() {
    become laptop
    # ssh finds the home folder in /etc/passwd, and Ray without a route finds its address by name.
    { echo "morph:*:0:0::$HOME:/bin/bash"; grep -v '^root:' /etc/passwd; } > /run/passwd
    printf '%s\n' "127.0.0.1 localhost" "$laptop laptop" "$head head" "$worker worker" > /run/hosts
    mount --bind /run/passwd /etc/passwd
    mount --bind /run/hosts /etc/hosts
    ip link add bridge0 type bridge
    ip address add "$laptop/24" dev bridge0
    ip link set bridge0 up
    ssh-keygen -q -t ed25519 -N '' -f ~/key
    start_host head "$head"
    start_host worker "$worker"
}

# The steps change a copy. It has a marker in each folder that must not reach the hosts.
copy_checkout() {
    rsync -a --exclude .git --filter ':- .gitignore' "$checkout/" ~/checkout/
    cd ~/checkout
    export PYTHONPATH=$PWD
    mkdir -p .git .venv runs
    touch {.git,.venv,runs}/local
}

write_launcher() {
    local borrow="ln -sfnT '$venv' ~/morph-venv \&\& echo 'export PYTHONPATH=~/morph' > ~/.profile"
    sed -e "s|HEAD_ADDRESS|$head|; s|WORKER_ADDRESS|$worker|" \
        -e "s|SSH_USER|morph|; s|SSH_KEY_PATH|$HOME/key|" \
        -e "s|- python3.*/pip install .*|- $borrow|" \
        cluster/morph.yaml > "$launcher"
}

ray_processes() {
    on "$head" pgrep -x "'raylet|gcs_server'"
    on "$worker" pgrep -x raylet
}

# Reads the output of `morph train --json`, and checks the status with which it ends.
check_training() {
    python - "$1" "$head" "$worker" << 'PYTHON'
import json
import sys

log, *hosts = sys.argv[1:]
with open(log) as lines:
    results = [line[line.index('{"') :] for line in lines if '"roles"' in line]
if not results:
    sys.exit("two_hosts: training printed no status")
status, _ = json.JSONDecoder().raw_decode(results[-1])
places = {name: role["host"] for name, role in status["roles"].items()}
print(f"{status['state']}: {status['env_steps']} steps, {status['updates']} updates, on {places}")
if status["state"] != "finished" or status["env_steps"] < 3000 or not status["updates"]:
    sys.exit("two_hosts: training did not finish")
if set(places.values()) != set(hosts):
    sys.exit("two_hosts: the roles did not run on both hosts")
PYTHON
}

try_launching() {
    step "ray up"
    ray up --yes "$launcher"
    wait_for 180 "the worker to join" on "$worker" pgrep -x raylet
    on "$worker" test -f morph/pyproject.toml || fail "the worker lacks the checkout"
    [[ -z $(on "$worker" find morph/ runs/ -name local) ]] || fail "ignored files were sent"

    step "a second ray up restarts nothing, and a changed file reaches the worker"
    local before
    before=$(ray_processes)
    touch changed
    ray up --yes "$launcher"
    wait_for 120 "the changed file" on "$worker" test -f morph/changed
    wait_for 120 "the worker's update" on "$head" "! grep -E 'waiting|syncing' /tmp/ray/*.state"
    [[ $(ray_processes) == "$before" ]] || fail "Ray's processes changed"
}

try_tokens() {
    step "only a client with the token is served"
    ray dashboard "$launcher" > /tmp/dashboard.log 2>&1 &
    wait_for 60 "the dashboard" answers 200 "$dashboard/api/jobs/" \
        --header "Authorization: Bearer $(< ~/.ray/auth_token)"
    answers 401 "$dashboard/api/jobs/" || fail "the dashboard serves a client without the token"
    answers 000 "http://$head:8265" || fail "the dashboard listens beyond loopback"
    ray health-check --address "$head:6379" || fail "the head refuses a client with the token"
    if RAY_AUTH_MODE=disabled ray health-check --address "$head:6379" &> /tmp/refusal.log; then
        fail "the head serves a client without the token"
    fi
    grep -i -m 1 authenticat /tmp/refusal.log || fail "the head's refusal is not about the token"
}

try_training() {
    step "ray submit, with Reverb"
    ray submit "$launcher" cluster/train.py -- lift --actors 2 \
        --config replay/reverb.yaml "${small[@]}" --steps 3000 --json | tee /tmp/submit.log
    check_training /tmp/submit.log

    step "ray job submit"
    ray job submit --address "$dashboard" --working-dir . -- morph train lift --run runs/job \
        --actors 2 --config "${small[@]}" --steps 3000 --json | tee /tmp/job.log
    check_training /tmp/job.log
    on "$head" test -f runs/lift/run.json -a -f runs/job/run.json || fail "the head lacks a run"
    on "$worker" test ! -e runs/lift/run.json || fail "the hosts share a run folder"
}

try_results() {
    step "TensorBoard through a forwarded port"
    ray exec "$launcher" --port-forward 6006 'tensorboard --logdir ~/runs' > /tmp/board.log 2>&1 &
    wait_for 120 "TensorBoard" bash -c 'curl --silent http://127.0.0.1:6006/data/runs | grep lift'

    step "ray rsync-down, and a replay with the network gone"
    # shellcheck disable=SC2088  # The head expands the tilde.
    ray rsync-down "$launcher" '~/runs/lift/' runs/lift/
    timeout --foreground 600 unshare --net morph replay runs/lift --video episode.mp4
    [[ -s episode.mp4 ]] || fail "there is no video"
}

show_autoscaler_log() {
    echo "two_hosts: failed. The autoscaler's log ends:" >&2
    on "$head" 'tail -n 20 /tmp/ray/session_latest/logs/monitor.{log,out,err}' >&2 || true
}

be_laptop() {
    step "two hosts"
    make_machines
    copy_checkout
    write_launcher
    trap show_autoscaler_log EXIT
    try_launching
    try_tokens
    try_training
    try_results
    trap - EXIT
    step "passed"
}

start() {
    local path=$venv/bin:/usr/sbin:/usr/bin:/sbin:/bin tool
    ((EUID == 0)) || fail "making namespaces needs root"
    for tool in "$venv"/bin/{morph,ray} curl hostname ip pgrep rsync setpriv ssh sshd unshare; do
        PATH=$path command -v "$tool" > /dev/null || fail "$tool is missing"
    done
    "$venv/bin/pip" show --quiet aiohttp dm-reverb ||
        fail "$venv needs the extras: pip install -e '.[cluster,reverb]'"
    # An empty environment keeps the caller's Ray address, token, proxies and ssh agent out.
    env -i PATH="$path" HOME=/run/home LANG=C.UTF-8 RAY_USAGE_STATS_ENABLED=0 \
        setpriv --pdeathsig KILL "${isolated[@]}" bash "$script" --laptop "$venv" &
    machines=$!
    trap 'kill -KILL "$machines"' INT TERM
    wait "$machines"
}

case ${1:-} in
    --laptop | --host)
        # These mount over /tmp and /etc/passwd, which only a new namespace's first process may do.
        (($$ == 1)) || fail "$1 is for the script's own use"
        venv=$2
        "be_${1#--}" "${@:3}"
        ;;
    -*)
        fail "usage: cluster/two_hosts.sh [VENV]"
        ;;
    *)
        venv=$(realpath "${1:-$checkout/.venv}")
        start
        ;;
esac
