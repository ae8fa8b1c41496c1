"""Runs one stage of a migration through the Automation API, and prints the stack's outputs.

The argument is the stage, in JSON. Several, each for a stack of its own, run at once.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pulumi
import pulumi_aws as aws
import pulumi_eksroll as eksroll
from pulumi import automation


def program(stage: dict[str, Any]) -> None:
    kwargs: dict[str, Any] = {
        "cluster_name": stage["clusterName"],
        "node_role_arn": stage["nodeRoleArn"],
        "subnet_ids": stage["subnetIds"],
        "ami_type": stage["amiType"],
        "scaling_config": {"min_size": 1, "desired_size": 2, "max_size": 4},
        "update_config": {"max_unavailable": 2},
        "labels": {"cost_center": "shop"},
        "taints": [{"key": "spare", "effect": "PREFER_NO_SCHEDULE"}],
    }
    group = (
        eksroll.RollingNodeGroup("workers", drain=stage["drain"], **kwargs)
        if stage["rolling"]
        else aws.eks.NodeGroup("workers", **kwargs)
    )
    if stage["minAvailable"]:
        budget = {
            "metadata": {"name": "web", "annotations": {"group": group.node_group_name}},
            "spec": {"minAvailable": stage["minAvailable"], "selector": {"matchLabels": {"app": "web"}}},
        }
        pulumi.CustomResource("kubernetes:policy/v1:PodDisruptionBudget", "web", budget)

    pulumi.export("nodeGroupName", group.node_group_name)
    pulumi.export("desiredSize", group.scaling_config.desired_size)
    if stage["rolling"]:  # until then, the stack must know nothing of eksroll
        rendered = eksroll.get_node_user_data_output(
            ami_type=stage["amiType"], before_join=pulumi.Output.secret("echo hello")
        )
        pulumi.export("userData", rendered.user_data)


def up(stage: dict[str, Any]) -> str:
    stack = automation.create_or_select_stack(
        stack_name=stage["stack"],
        project_name="shop",
        program=lambda: program(stage),
        opts=automation.LocalWorkspaceOptions(work_dir="."),
    )
    result = stack.up(on_output=lambda line: print(line, file=sys.stderr))
    return json.dumps({name: {"value": out.value, "secret": out.secret} for name, out in result.outputs.items()})


def main() -> None:
    with ThreadPoolExecutor() as threads:
        for outputs in threads.map(up, map(json.loads, sys.argv[1:])):
            print(outputs)


if __name__ == "__main__":
    main()
