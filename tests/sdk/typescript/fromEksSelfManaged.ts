// Takes a self-managed group of @pulumi/eks through one step, by the Automation API, and prints what Pulumi printed.
// The argument is a Stage, in JSON.

import { createRequire } from "node:module";

import * as eksroll from "@eksroll/pulumi-eksroll";
import * as aws from "@pulumi/aws";
import * as eks from "@pulumi/eks";
import { createNodeGroupV2 } from "@pulumi/eks/nodegroup";
import * as pulumi from "@pulumi/pulumi";

import * as defaultGroup from "./defaultGroup";
import * as nodeGroupV2 from "./nodeGroupV2";

interface Stage {
    from: "Cluster" | "NodeGroupV2";
    step: "before" | "careless" | "adopt" | "roll" | "retire";
    templateName: string;
    clusterName: string;
    nodeRoleArn: string;
    subnetIds: string[];
}

const stage: Stage = JSON.parse(process.argv[2]);
const load = createRequire(__filename);

// The lab's AWS provider lacks these types. Each is a ConfigMap that holds its inputs, so that an edit or a deletion shows.
class StandIn extends pulumi.CustomResource {
    constructor(name: string, args: pulumi.Inputs, opts?: pulumi.CustomResourceOptions) {
        const metadata = { name: name.toLowerCase(), namespace: "default", labels: { "stand-in": "true" } };
        super("kubernetes:core/v1:ConfigMap", name, { metadata, data: { inputs: pulumi.jsonStringify(args) } }, opts);
    }
}

// It answers with a template that the simulator has, whose second version has the second image.
class LaunchTemplate extends StandIn {
    readonly name = this.id.apply(() => stage.templateName);
    readonly latestVersion: pulumi.Output<number>;

    constructor(name: string, args: aws.ec2.LaunchTemplateArgs, opts?: pulumi.CustomResourceOptions) {
        super(name, args, opts);
        this.latestVersion = pulumi.output(args.imageId).apply((image) => (image === "ami-2" ? 2 : 1));
    }
}

Object.assign(load("@pulumi/aws/ec2/launchTemplate"), { LaunchTemplate });
Object.assign(load("@pulumi/aws/ec2/securityGroup"), { SecurityGroup: StandIn });
Object.assign(load("@pulumi/aws/ec2/securityGroupRule"), { SecurityGroupRule: StandIn });
Object.assign(load("@pulumi/aws/getRegion"), { getRegion: async () => ({ name: "us-west-2" }) });
Object.assign(load("@pulumi/aws/ec2/getAmi"), { getAmi: async () => ({ blockDeviceMappings: [{ deviceName: "/dev/xvda" }] }) });

// The lab's cluster is no resource, so this has the type of an eks.Cluster, and what the group reads of one.
function labCluster(): eks.Cluster {
    const eksCluster = { name: stage.clusterName, version: "1.32", endpoint: "https://127.0.0.1", certificateAuthority: { data: "ca" } };
    const nodeGroupOptions = { instanceProfile: { arn: "arn:aws:iam::123456789012:instance-profile/nodes" } };
    const core = { cluster: eksCluster, privateSubnetIds: stage.subnetIds, vpcId: "vpc-1", clusterSecurityGroup: { id: "sg-1" }, nodeGroupOptions };
    return Object.assign(new pulumi.ComponentResource("eks:index:Cluster", "shop"), { core, eksCluster }) as unknown as eks.Cluster;
}

function declareOriginal(cluster: eks.Cluster): void {
    const args = { cluster: cluster.core, amiId: "ami-1", desiredCapacity: 3, maxSize: 6 };
    if (stage.from === "NodeGroupV2") {
        new eks.NodeGroupV2("workers", args);
        return;
    }
    // This is the call by which a Cluster of version 3 or 4 makes its default group, with a security group of its own.
    const nodeSecurityGroup = { id: "sg-2" } as unknown as aws.ec2.SecurityGroup;
    const clusterIngressRule = { id: "rule-1" } as unknown as aws.ec2.SecurityGroupRule;
    createNodeGroupV2("shop", { ...args, nodeSecurityGroup, clusterIngressRule }, cluster);
}

interface Exported {
    urn: string;
    type: string;
    inputs?: { data?: { inputs: string } } & nodeGroupV2.Copied["group"];
}

// copy does what the page asks of its reader.
function copy(resources: Exported[]): nodeGroupV2.Copied {
    const inputsOf = (suffix: string): [string, never][] =>
        resources.flatMap((r) => (r.urn.endsWith(suffix) && r.inputs?.data ? [[r.urn.split("::")[3], JSON.parse(r.inputs.data.inputs) as never]] : []));
    const { minSize, desiredCapacity, maxSize, vpcZoneIdentifiers, tags } = resources.find((r) => r.type === "aws:autoscaling/group:Group")?.inputs ?? { minSize: 0, maxSize: 0 };
    return {
        securityGroup: inputsOf("-nodeSecurityGroup")[0]?.[1],
        rules: Object.fromEntries(inputsOf("Rule")),
        template: inputsOf("-launchTemplate")[0]?.[1],
        group: JSON.parse(JSON.stringify({ minSize, desiredCapacity, maxSize, vpcZoneIdentifiers, tags }, (key, value) => (key === "__defaults" ? undefined : value))),
    };
}

function declare(copied: nodeGroupV2.Copied): void {
    const cluster = labCluster();
    const { clusterName, nodeRoleArn, subnetIds } = stage;
    if (stage.step === "roll") {
        copied.template.imageId = "ami-2";
    }
    if (stage.step === "before") {
        declareOriginal(cluster);
    } else if (stage.step === "careless") {
        new eksroll.RollingAutoScalingGroup("workers", { clusterName, launchTemplate: { name: stage.templateName, version: "1" }, ...copied.group });
    } else if (stage.step === "retire") {
        new eksroll.RollingNodeGroup("managed", { clusterName, nodeRoleArn, subnetIds, scalingConfig: { minSize: 1, desiredSize: 3, maxSize: 6 } });
    } else if (stage.from === "Cluster") {
        defaultGroup.workers(cluster, copied.template, copied.group);
    } else {
        nodeGroupV2.workers(cluster, copied);
    }
}

async function main(): Promise<void> {
    const stack = await pulumi.automation.LocalWorkspace.createOrSelectStack({ projectName: "shop", stackName: "test", program: () => Promise.resolve() }, { workDir: "." });
    const copied = copy((await stack.exportStack()).deployment?.resources ?? []);
    const run = stack.up({ color: "never", program: async () => declare(copied) });
    console.log(stage.step === "careless" ? await run.then(() => "it was not refused", String) : (await run).stdout);
}

main().catch((error: unknown) => {
    console.error(String(error));
    process.exitCode = 1;
});
