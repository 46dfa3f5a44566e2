# Ray on your own machines. Fill in the addresses, user and key, then in the checkout's root:
#
#   ray up cluster/morph.yaml
#   ray submit cluster/morph.yaml cluster/train.py -- lift --actors 8
#
# Each machine needs x86-64 Linux, python3.14 with venv, rsync, pgrep and an sshd that takes the
# key. The head logs in to the workers, so Ray copies the key to it. See docs/clusters.md.
cluster_name: morph

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]

auth:
  ssh_user: SSH_USER
  ssh_private_key: SSH_KEY_PATH

# `ray up` copies ~/.ray/auth_token to every node, and makes it first if there is none.
auth_mode: token

# The source counts from the folder in which `ray up` is called, not from this file.
file_mounts:
  ~/morph: .
rsync_exclude: [.git]
# Leaves out .venv, runs and caches. An exclude pattern would also apply to `ray rsync-down`.
rsync_filter: [.gitignore]
# A second `ray up` restarts nothing, so this is how changed code gets from the head to the workers.
file_mounts_sync_continuously: true

# The head keeps hashing all that is under ~/morph, so the venv and the runs lie beside it.
setup_commands:
  - python3.14 -m venv ~/morph-venv && ~/morph-venv/bin/pip install -e "$HOME/morph[cluster]"
  - grep -qs morph-venv/bin ~/.bashrc || echo 'export PATH=~/morph-venv/bin:$PATH' >> ~/.bashrc
  - mkdir -p ~/runs && ln -sfnT ../runs ~/morph/runs

# Ray's default commands begin by killing every Ray process on the machine. These start a node only
# if it is not running. The brackets keep pgrep from finding the shell that calls it.
# With the second version of the autoscaler, the workers of a `local` provider do not join.
head_start_ray_commands:
  - >-
    pgrep -f '[g]cs_server .*--gcs_server_port=6379' > /dev/null ||
    { ulimit -n hard; RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_ENABLED=0
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml; }

worker_start_ray_commands:
  - >-
    pgrep -f "[r]aylet .*--gcs-address=$RAY_HEAD_IP:6379" > /dev/null ||
    { ulimit -n hard; RAY_USAGE_STATS_ENABLED=0
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats; }
