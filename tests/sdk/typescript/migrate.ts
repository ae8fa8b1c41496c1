// Runs one stage of a migration through the Automation API, and prints the stack's outputs.
// The argument is a Stage, in JSON.

import * as eksroll from "@eksroll/pulumi-eksroll";
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

interface Stage {
    stack: string;
    rolling: boolean;
    minAvailable: number;
    drain: { stallTimeout: string };
    amiType: string;
    clusterName: string;
    nodeRoleArn: string;
    subnetIds: string[];
}

class Budget extends pulumi.CustomResource {
    constructor(name: string, minAvailable: number, group: pulumi.Input<string>) {
        super("kubernetes:policy/v1:PodDisruptionBudget", name, {
            metadata: { name, annotations: { group } },
            spec: { minAvailable, selector: { matchLabels: { app: name } } },
        });
    }
}

async function program(stage: Stage): Promise<pulumi.Inputs> {
    const args: aws.eks.NodeGroupArgs = {
        clusterName: stage.clusterName,
        nodeRoleArn: stage.nodeRoleArn,
        subnetIds: stage.subnetIds,
        amiType: stage.amiType,
        scalingConfig: { minSize: 1, desiredSize: 2, maxSize: 4 },
        updateConfig: { maxUnavailable: 2 },
        labels: { cost_center: "shop" },
        taints: [{ key: "spare", effect: "PREFER_NO_SCHEDULE" }],
    };
    const group = stage.rolling
        ? new eksroll.RollingNodeGroup("workers", { ...args, drain: stage.drain })
        : new aws.eks.NodeGroup("workers", args);
    new Budget("web", stage.minAvailable, group.nodeGroupName);

    return {
        nodeGroupName: group.nodeGroupName,
        desiredSize: group.scalingConfig.desiredSize,
        // Until the adoption, the stack must know nothing of eksroll.
        userData: stage.rolling
            ? eksroll.getNodeUserDataOutput({ amiType: stage.amiType, beforeJoin: pulumi.secret("echo hello") }).userData
            : "",
    };
}

async function main(): Promise<void> {
    const stage: Stage = JSON.parse(process.argv[2]);
    const stack = await pulumi.automation.LocalWorkspace.createOrSelectStack({
        projectName: "shop",
        stackName: stage.stack,
        program: () => program(stage),
    }, { workDir: "." });
    const result = await stack.up({ onOutput: (text) => process.stderr.write(text) });
    console.log(JSON.stringify(result.outputs));
}

main().catch((error: unknown) => {
    console.error(String(error));
    process.exitCode = 1;
});
