import * as aws from "@pulumi/aws";
import * as eks from "@pulumi/eks";

export function workers(cluster: eks.Cluster, role: aws.iam.Role): eks.ManagedNodeGroup {
    return new eks.ManagedNodeGroup("workers", {
        cluster,
        nodeRole: role,
        amiType: "AL2_x86_64",
        instanceTypes: ["m5.large"],
        diskSize: 80,
        enableIMDSv2: true,
    });
}
