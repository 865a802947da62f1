# An autoscaling cluster on AWS, for `ray up`. Set the image and the workers' instance profile, which must
# allow the bucket that jobs get as `--out s3://...`. See docs/clusters.md.
cluster_name: blockformer
auth_mode: token # `ray up` sends your token (`ray get-auth-token --generate`) to the nodes.
max_workers: 18
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
docker:
  image: registry.example.com/blockformer:0.1.0
  container_name: blockformer

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # The head runs the jobs' drivers, and nothing else.
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 256 }
  cpu:
    min_workers: 0
    max_workers: 16
    resources: { CPU: 16 }
    node_config:
      InstanceType: c6i.4xlarge
      InstanceMarketOptions: { MarketType: spot } # A lost node costs only the shards that it was writing.
      IamInstanceProfile: &profile { Name: blockformer-workers }
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 2
    resources: { CPU: 16, GPU: 1 }
    node_config:
      InstanceType: g5.4xlarge
      IamInstanceProfile: *profile
      BlockDeviceMappings: *disk

# The image holds everything. Ray's defaults would install packages, and open the dashboard to the network.
setup_commands: []
head_setup_commands: []
head_start_ray_commands:
  - ray stop
  # The variables say what the workers can grow to. Ray does not tell a job.
  - >-
    ulimit -n 65536;
    BLOCKFORMER_MAX_CPUS=288 BLOCKFORMER_MAX_GPUS=2
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
