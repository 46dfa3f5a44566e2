# NOT RUN. This file is checked against Ray's launcher schema, and has never started a machine.
#
# One GPU machine on AWS for the driver and the learner, and up to four CPU machines for actors.
# They cost money until `ray down`. It needs boto3 and AWS credentials where `ray up` is called.
# Ray's security group opens port 22, and no other, to every address.
# Fill in IMAGE_ID, then in the checkout's root:
#
#   ray up cluster/aws-gpu.yaml
#   ray submit cluster/aws-gpu.yaml cluster/train.py -- lift \
#       --actors 32 --actor.cpus 1 --recovery.placement-s 900
#
# The autoscaler starts machines only for roles that reserve something, hence --actor.cpus.
# The comments in morph.yaml explain what the two files share.
cluster_name: morph-gpu
max_workers: 4
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  # `ray down` deletes the machines and their disks. Bring runs home first.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

auth_mode: token

head_node_type: learner
available_node_types:
  learner:
    resources: {}
    node_config:
      InstanceType: g5.2xlarge
      # An x86-64 Ubuntu image in the region, with NVIDIA's driver, g++, and python3.14 with venv.
      ImageId: &image IMAGE_ID
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  actors:
    min_workers: 0
    max_workers: 4
    resources: {}
    node_config:
      InstanceType: c7i.4xlarge
      ImageId: *image
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 100}}

file_mounts:
  ~/morph: .
rsync_exclude: [.git]
rsync_filter: [.gitignore]
file_mounts_sync_continuously: true

setup_commands:
  - python3.14 -m venv ~/morph-venv && ~/morph-venv/bin/pip install -e "$HOME/morph[cluster]"
  - grep -qs morph-venv/bin ~/.bashrc || echo 'export PATH=~/morph-venv/bin:$PATH' >> ~/.bashrc
  - mkdir -p ~/runs && ln -sfnT ../runs ~/morph/runs

head_setup_commands:
  - ~/morph-venv/bin/pip install boto3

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
