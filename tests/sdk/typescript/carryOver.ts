// Compiles only if whatever was written for aws.eks.NodeGroup, version 6 or 7, carries over.

import * as eksroll from "@eksroll/pulumi-eksroll";
import * as asgV7 from "@pulumi/aws/autoscaling/group";
import * as asgV6 from "@pulumi/aws-v6/autoscaling/group";
import * as v7 from "@pulumi/aws/eks/nodeGroup";
import * as v6 from "@pulumi/aws-v6/eks/nodeGroup";
import * as pulumi from "@pulumi/pulumi";

export function adopt(old: v6.NodeGroupArgs, current: v7.NodeGroupArgs): eksroll.RollingNodeGroup[] {
    return [new eksroll.RollingNodeGroup("v6", old), new eksroll.RollingNodeGroup("v7", current)];
}

// Assignment lets extra properties through, and the SDK would drop them, so the paths are compared too.
type Plain<T> = Exclude<T, pulumi.OutputInstance<unknown> | Promise<unknown> | undefined>;
type Paths<T> =
    T extends (infer Item)[] ? Paths<Plain<Item>>
    : string extends keyof T ? never
    : T extends object ? { [K in keyof T & string]: K | `${K}.${Paths<Plain<T[K]>>}` }[keyof T & string]
    : never;
type None<T extends never> = T;

export type MissingInputs = None<Exclude<Paths<v6.NodeGroupArgs | v7.NodeGroupArgs>, Paths<eksroll.RollingNodeGroupArgs>>>;

// A component has no id; nodeGroupId stands in for it.
export type MissingOutputs = None<Exclude<keyof v6.NodeGroup | keyof v7.NodeGroup, keyof eksroll.RollingNodeGroup | "id">>;

export const pathsReachNestedLists: Paths<v7.NodeGroupArgs> = "taints.effect";

// @ts-expect-error A path that does not exist must not pass for one.
export const pathsAreExact: Paths<eksroll.RollingNodeGroupArgs> = "scalingConfig.size";

// The same for aws.autoscaling.Group, but that two inputs take only the name of a resource, and not the resource.
type Named<Args> = Omit<Args, "launchConfiguration" | "placementGroup">;

export function adoptSelfManaged(old: Named<asgV6.GroupArgs>, current: Named<asgV7.GroupArgs>): eksroll.RollingAutoScalingGroup[] {
    return [old, current].map((args, i) => new eksroll.RollingAutoScalingGroup(`asg${i}`, { ...args, clusterName: "shop" }));
}

export type MissingSelfManagedInputs = None<Exclude<
    Paths<Named<asgV6.GroupArgs> | Named<asgV7.GroupArgs>> | keyof asgV6.GroupArgs | keyof asgV7.GroupArgs,
    Paths<eksroll.RollingAutoScalingGroupArgs>
>>;

export type MissingSelfManagedOutputs = None<Exclude<keyof asgV6.Group | keyof asgV7.Group, keyof eksroll.RollingAutoScalingGroup | "id">>;
