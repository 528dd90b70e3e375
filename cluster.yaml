# An autoscaling cluster on AWS: a CPU head, and GPU workers that come and go with the work.
# It has been checked against Ray's schema, and has not been run on a cloud. See docs/clusters.md.
# Every list of commands is given, since Ray's defaults install a nightly Ray and open the dashboard.
cluster_name: skinray
max_workers: 8
upscaling_speed: 1.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # No CPUs for Ray: the head lists the archive and writes the rows, and is kept free for that.
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.2xlarge
      # Left without ImageId, Ray takes the region's Deep Learning AMI, which has NVIDIA's driver.
      # Pin one whose driver suits torch's CUDA version.
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    node_config:
      InstanceType: g6.4xlarge
      BlockDeviceMappings: *disk
      # Workers read the photos themselves. Make this profile, with access to your buckets.
      IamInstanceProfile: {Name: skinray-worker}

file_mounts:
  ~/skinray: .
  # Made by `ray get-auth-token --generate`. Every node, and your own `ray job`, must share it.
  ~/.ray/auth_token: ~/.ray/auth_token
cluster_synced_files: []
file_mounts_sync_continuously: false
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

initialization_commands: []
setup_commands:
  - python3 -m pip install --target ~/uv --upgrade uv
  - test -d ~/venv || ~/uv/bin/uv venv --python 3.11 ~/venv
  # In one step, so that the autoscaler's boto3 is one that s3fs can live with.
  - ~/uv/bin/uv pip install --python ~/venv/bin/python --compile-bytecode ~/skinray boto3
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ~/venv/bin/ray stop
  - >-
    source ~/venv/bin/activate && ulimit -n 65536 &&
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ~/venv/bin/ray stop
  - >-
    source ~/venv/bin/activate && ulimit -n 65536 &&
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
