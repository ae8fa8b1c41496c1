"""A node group that is replaced without an outage, and a workload on it."""

import pulumi
import pulumi_eksroll as eksroll
import pulumi_kubernetes as k8s

config = pulumi.Config()

workers = eksroll.RollingNodeGroup(
    "workers",
    cluster_name=config.require("clusterName"),
    node_role_arn=config.require("nodeRoleArn"),
    subnet_ids=config.require_object("subnetIds"),
    instance_types=["t3.medium"],
    scaling_config={"min_size": 1, "desired_size": 3, "max_size": 6},
    # This was "AL2_x86_64". Changing it is the whole migration.
    ami_type="AL2023_x86_64_STANDARD",
)

labels: dict[str, str] = {"app": "web"}

k8s.apps.v1.Deployment(
    "web",
    spec={
        "replicas": 3,
        "selector": {"match_labels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {
                "containers": [
                    {"name": "web", "image": "nginx:1.27", "readiness_probe": {"http_get": {"path": "/", "port": 80}}}
                ]
            },
        },
    },
    opts=pulumi.ResourceOptions(depends_on=[workers]),
)

# A roll never leaves fewer than two of these pods Ready.
k8s.policy.v1.PodDisruptionBudget("web", spec={"min_available": 2, "selector": {"match_labels": labels}})

pulumi.export("nodeGroupName", workers.node_group_name)
