import * as eksroll from "@eksroll/pulumi-eksroll";
import * as aws from "@pulumi/aws";
import * as eks from "@pulumi/eks";
import * as pulumi from "@pulumi/pulumi";

// The cluster's logical name is "shop". Both sets of inputs are copied from `pulumi stack export`.
export function workers(
    cluster: eks.Cluster,
    templateInputs: aws.ec2.LaunchTemplateArgs,
    groupInputs: Pick<eksroll.RollingAutoScalingGroupArgs, "minSize" | "desiredCapacity" | "maxSize" | "vpcZoneIdentifiers" | "tags">,
): eksroll.RollingAutoScalingGroup {
    const inside = `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::eks:index:Cluster`;

    const template = new aws.ec2.LaunchTemplate("shop-launchTemplate", templateInputs, { aliases: [{ parent: `${inside}::shop` }] });

    return new eksroll.RollingAutoScalingGroup("workers", {
        adoptFrom: `${inside}$aws:autoscaling/group:Group::shop`,
        clusterName: cluster.eksCluster.name,
        launchTemplate: { name: template.name, version: template.latestVersion.apply(String) },
        ...groupInputs,
    }, { dependsOn: cluster });
}
