import * as eksroll from "@eksroll/pulumi-eksroll";
import * as aws from "@pulumi/aws";
import * as eks from "@pulumi/eks";
import * as pulumi from "@pulumi/pulumi";

// What `pulumi stack export` shows under a NodeGroupV2 called "workers". The rules are by their logical names.
export interface Copied {
    securityGroup: aws.ec2.SecurityGroupArgs;
    rules: Record<string, aws.ec2.SecurityGroupRuleArgs>;
    template: aws.ec2.LaunchTemplateArgs;
    group: Pick<eksroll.RollingAutoScalingGroupArgs, "minSize" | "desiredCapacity" | "maxSize" | "vpcZoneIdentifiers" | "tags">;
}

export function workers(cluster: eks.Cluster, copied: Copied): eksroll.RollingAutoScalingGroup {
    const inside = `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::eks:index:NodeGroupV2`;
    const moved = { aliases: [{ parent: `${inside}::workers` }] };

    const securityGroup = new aws.ec2.SecurityGroup("workers-nodeSecurityGroup", copied.securityGroup, moved);
    const rules = Object.entries(copied.rules).map(([name, inputs]) => new aws.ec2.SecurityGroupRule(name, inputs, moved));
    const template = new aws.ec2.LaunchTemplate("workers-launchTemplate", copied.template, moved);

    return new eksroll.RollingAutoScalingGroup("workers", {
        adoptFrom: `${inside}$aws:autoscaling/group:Group::workers`,
        clusterName: cluster.eksCluster.name,
        launchTemplate: { name: template.name, version: template.latestVersion.apply(String) },
        ...copied.group,
    }, { dependsOn: [cluster, securityGroup, ...rules] }); // so that they outlast the nodes
}
