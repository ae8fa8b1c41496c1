import * as eksroll from "@eksroll/pulumi-eksroll";
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

const workers = new eksroll.RollingNodeGroup("workers", {
    clusterName: config.require("clusterName"),
    nodeRoleArn: config.require("nodeRoleArn"),
    subnetIds: config.requireObject<string[]>("subnetIds"),
    instanceTypes: ["t3.medium"],
    scalingConfig: { minSize: 1, desiredSize: 3, maxSize: 6 },
    // This was "AL2_x86_64". Changing it is the whole migration.
    amiType: "AL2023_x86_64_STANDARD",
});

const labels = { app: "web" };

new k8s.apps.v1.Deployment("web", {
    spec: {
        replicas: 3,
        selector: { matchLabels: labels },
        template: {
            metadata: { labels },
            spec: {
                containers: [{
                    name: "web",
                    image: "nginx:1.27",
                    readinessProbe: { httpGet: { path: "/", port: 80 } },
                }],
            },
        },
    },
}, { dependsOn: workers });

// A roll never leaves fewer than two of these pods Ready.
new k8s.policy.v1.PodDisruptionBudget("web", {
    spec: { minAvailable: 2, selector: { matchLabels: labels } },
});

export const nodeGroupName: pulumi.Output<string> = workers.nodeGroupName;
