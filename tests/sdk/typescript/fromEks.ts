// Runs one side of examples/pulumi-eks through the Automation API, and prints what Pulumi printed.
// The argument is a Stage, in JSON.

import { createRequire } from "node:module";

import * as eksroll from "@eksroll/pulumi-eksroll";
import * as aws from "@pulumi/aws";
import * as eks from "@pulumi/eks";
import * as pulumi from "@pulumi/pulumi";

import * as after from "./after";
import * as before from "./before";

interface Stage {
    command: "preview" | "up";
    side: "before" | "careless" | "after";
    amiType?: string;
    version: string;
    templateId: string;
    clusterName: string;
    nodeRoleArn: string;
    subnetIds: string[];
}

const stage: Stage = JSON.parse(process.argv[2]);

// The lab's AWS provider has no launch templates. This one is a ConfigMap that holds its inputs,
// so that an edit or a deletion shows, and it answers with the id of one that the simulator has.
class LaunchTemplate extends pulumi.CustomResource {
    readonly latestVersion = pulumi.output(1);

    constructor(name: string, args: aws.ec2.LaunchTemplateArgs, opts?: pulumi.CustomResourceOptions) {
        const inputs = { metadata: { name: "launch-template", namespace: "default" }, data: { inputs: pulumi.jsonStringify(args) } };
        super("kubernetes:core/v1:ConfigMap", name, inputs, opts);
        Object.assign(this, { id: this.id.apply(() => stage.templateId) });
    }
}
Object.assign(createRequire(__filename)("@pulumi/aws/ec2/launchTemplate"), { LaunchTemplate });

// The lab's cluster is no resource, so this has what the two sides read of an eks.Cluster.
function labCluster(): eks.Cluster {
    const eksCluster = { name: stage.clusterName, version: stage.version, accessConfig: { authenticationMode: "API" } };
    const core = { cluster: eksCluster, subnetIds: stage.subnetIds };
    return Object.assign(new pulumi.ComponentResource("lab:index:Cluster", "cluster"), { core, eksCluster }) as unknown as eks.Cluster;
}

async function program(): Promise<void> {
    const cluster = labCluster();
    const role = { arn: stage.nodeRoleArn } as unknown as aws.iam.Role;
    if (stage.side === "careless") {
        const { clusterName, nodeRoleArn, subnetIds } = stage;
        new eksroll.RollingNodeGroup("workers", { clusterName, nodeRoleArn, subnetIds, scalingConfig: { minSize: 1, desiredSize: 2, maxSize: 2 } });
        return;
    }
    // ManagedNodeGroup takes whatever is no real eks.Cluster for a cluster's core.
    const parent = stage.side === "before" ? before.workers(cluster.core as unknown as eks.Cluster, role) : after.workers(cluster, role, stage.amiType);
    new aws.autoscaling.Tag("team", {
        autoscalingGroupName: parent instanceof eks.ManagedNodeGroup ? parent.nodeGroup.resources[0].autoscalingGroups[0].name : parent.autoScalingGroupName,
        tag: { key: "team", value: "shop", propagateAtLaunch: true },
    }, { parent });
}

async function main(): Promise<void> {
    const stack = await pulumi.automation.LocalWorkspace.createOrSelectStack({ projectName: "shop", stackName: "test", program }, { workDir: "." });
    const run = stack[stage.command]({ color: "never" });
    if (stage.side === "careless") {
        console.log(await run.then(() => "it was not refused", String));
        return;
    }
    console.log((await run).stdout);
}

main().catch((error: unknown) => {
    console.error(String(error));
    process.exitCode = 1;
});
