"""Runs one Pulumi command on a program of the shape that its argument gives, in JSON.

It prints what Pulumi did, and then "succeeded" or "failed".
"""

import json
import sys
from typing import Any

import pulumi
import pulumi_aws as aws
import pulumi_eksroll as eksroll
from pulumi import automation


def declare_self_managed(name: str, stage: dict[str, Any]) -> None:
    kwargs: dict[str, Any] = {
        "launch_template": stage["launchTemplate"],
        "vpc_zone_identifiers": stage["subnetIds"],
        "min_size": 0,
        "desired_capacity": stage["nodes"],
        "max_size": 4,
        "tags": [{"key": "team", "value": "shop", "propagate_at_launch": True}],
    }
    if stage.get("plain"):
        aws.autoscaling.Group(name, **kwargs)
    else:
        eksroll.RollingAutoScalingGroup(name, cluster_name=stage["clusterName"], **kwargs)


def declare(name: str, stage: dict[str, Any]) -> None:
    kwargs: dict[str, Any] = {
        "cluster_name": stage["clusterName"],
        "node_role_arn": stage["nodeRoleArn"],
        "subnet_ids": stage["subnetIds"],
        "ami_type": stage["amiType"],
        "scaling_config": {"min_size": 0, "desired_size": stage["nodes"], "max_size": 4},
        "launch_template": stage.get("launchTemplate"),
        "opts": pulumi.ResourceOptions(import_=stage.get("import")),
    }
    if "asOf" in stage:
        kwargs["release_version"] = eksroll.get_recommended_release(
            ami_type=stage["amiType"], kubernetes_version="1.32", as_of=stage["asOf"]
        ).release_version
    group: aws.eks.NodeGroup | eksroll.RollingNodeGroup
    if stage.get("plain"):
        group = aws.eks.NodeGroup(name, **kwargs)
    else:
        group = eksroll.RollingNodeGroup(
            name,
            roll_on_version_change=True,
            kubeconfig=stage.get("kubeconfig"),
            drain={"pause_after": stage["pauseAfter"]},
            **kwargs,
        )
    if not stage.get("children"):
        return

    # The same expression on either class, as a program that changes only the class has it.
    scaling_group = group.resources[0].autoscaling_groups[0].name
    aws.autoscaling.Tag(
        "team",
        autoscaling_group_name=scaling_group,
        tag={"key": "team", "value": "shop", "propagate_at_launch": True},
        opts=pulumi.ResourceOptions(parent=group),
    )
    aws.autoscaling.Schedule(
        "night",
        autoscaling_group_name=scaling_group,
        scheduled_action_name="night",
        recurrence="0 20 * * *",
        min_size=0,
        max_size=4,
        desired_capacity=0,
        opts=pulumi.ResourceOptions(parent=group),
    )


def main() -> None:
    stage = json.loads(sys.argv[1])

    def program() -> None:
        for name in stage["names"]:
            (declare_self_managed if stage.get("selfManaged") else declare)(name, stage)

    stack = automation.create_or_select_stack(
        stack_name=stage["stack"],
        project_name="shop",
        program=program,
        opts=automation.LocalWorkspaceOptions(work_dir="."),
    )
    try:
        getattr(stack, stage["command"])(color="never", on_output=print)
    except automation.CommandError as error:
        print(error, "failed", sep="\n")
    else:
        print("succeeded")


if __name__ == "__main__":
    main()
