import * as eksroll from "@eksroll/pulumi-eksroll";
import * as aws from "@pulumi/aws";
import * as eks from "@pulumi/eks";
import * as pulumi from "@pulumi/pulumi";

export function workers(cluster: eks.Cluster, role: aws.iam.Role, amiType = "AL2_x86_64"): eksroll.RollingNodeGroup {
    const managed = `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::eks:index:ManagedNodeGroup`;

    // The template that ManagedNodeGroup made for diskSize and enableIMDSv2, under the same name.
    const template = new aws.ec2.LaunchTemplate("workers-launchTemplate", {
        blockDeviceMappings: [{ deviceName: "/dev/xvda", ebs: { volumeSize: 80 } }],
        metadataOptions: { httpTokens: "required", httpPutResponseHopLimit: 2, httpEndpoint: "enabled" },
    }, { aliases: [{ parent: `${managed}::workers` }] });

    return new eksroll.RollingNodeGroup("workers", {
        adoptFrom: `${managed}$aws:eks/nodeGroup:NodeGroup::workers`,
        nodeRoleArn: role.arn,
        amiType,
        instanceTypes: ["m5.large"],

        // What ManagedNodeGroup filled in by itself.
        clusterName: cluster.eksCluster.name,
        version: cluster.eksCluster.version,
        subnetIds: cluster.core.subnetIds,
        scalingConfig: { minSize: 1, desiredSize: 2, maxSize: 2 },
        launchTemplate: { id: template.id, version: template.latestVersion.apply(String) },

    }, { dependsOn: cluster });
}
