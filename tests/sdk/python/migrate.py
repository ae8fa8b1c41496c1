"""Runs one stage of a migration through the Automation API, and prints the stack's outputs.

The argument is the stage, in JSON.
"""

import json
import sys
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
        eksroll.RollingNodeGroup("workers", **kwargs) if stage["rolling"] else aws.eks.NodeGroup("workers", **kwargs)
    )
    rendered = eksroll.get_node_user_data_output(
        ami_type=stage["amiType"], before_join=pulumi.Output.secret("echo hello")
    )

    pulumi.export("nodeGroupName", group.node_group_name)
    pulumi.export("desiredSize", group.scaling_config.desired_size)
    pulumi.export("userData", rendered.user_data)


def main() -> None:
    stack = automation.create_or_select_stack(
        stack_name="test",
        project_name="shop",
        program=lambda: program(json.loads(sys.argv[1])),
        opts=automation.LocalWorkspaceOptions(work_dir="."),
    )
    result = stack.up(on_output=lambda line: print(line, file=sys.stderr))
    print(json.dumps({name: {"value": out.value, "secret": out.secret} for name, out in result.outputs.items()}))


if __name__ == "__main__":
    main()
