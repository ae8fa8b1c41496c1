package cloud

import (
	"fmt"
	"strings"
)

// Kind is a kind of node group. Its number is in a Claim's state.
type Kind int

// The kinds: EKS's own, and a plain Auto Scaling group.
const (
	Managed Kind = iota
	SelfManaged
)

// Traits are the facts about a kind of group that a roll has to allow for. Ask for one of them, not for the kind.
type Traits struct {
	// Service is the one that knows the groups, and Resource is the plain resource as programs spell it.
	Service, Resource string
	// SizeInput and SubnetsInput are two of that resource's inputs.
	SizeInput, SubnetsInput string
	// LabelsNodes is true when each node gets its group's name as a label.
	LabelsNodes bool
	// JoinsUnwatched is true when AWS knows neither which cluster an instance is meant for, nor whether it has joined.
	JoinsUnwatched bool
	// SizeLags is true when Group.Desired can be behind an autoscaler, so that only Capacity has the live size.
	SizeLags bool
	// Undrained says what becomes of the nodes of a group that is deleted without a drain.
	Undrained string

	deleteCommand func(GroupRef) string
}

// Traits returns the kind's row of the table.
func (k Kind) Traits() Traits {
	return [...]Traits{
		Managed: {
			Service: "EKS", Resource: "aws.eks.NodeGroup", SizeInput: "scalingConfig.desiredSize", SubnetsInput: "subnetIds",
			LabelsNodes: true, SizeLags: true,
			Undrained:     "EKS will drain every old node at once, and end what is left after five minutes",
			deleteCommand: deleteNodegroupCommand,
		},
		SelfManaged: {
			Service: "Auto Scaling", Resource: "aws.autoscaling.Group", SizeInput: "desiredCapacity", SubnetsInput: "vpcZoneIdentifiers",
			JoinsUnwatched: true,
			Undrained:      "every old node will be terminated at once, with its pods on it",
			deleteCommand:  deleteScalingGroupCommand,
		},
	}[k]
}

// Service is the one that knows a kind's groups.
func (k Kind) Service() string { return k.Traits().Service }

// DeleteCommand is what a user runs to delete the group.
func (g GroupRef) DeleteCommand() string { return g.Kind.Traits().deleteCommand(g) }

func deleteNodegroupCommand(g GroupRef) string {
	return fmt.Sprintf("aws eks delete-nodegroup --region %s --cluster-name %s --nodegroup-name %s", g.Cluster.Region, g.Cluster.Name, g.Name)
}

func deleteScalingGroupCommand(g GroupRef) string {
	return fmt.Sprintf("aws autoscaling delete-auto-scaling-group --region %s --force-delete --auto-scaling-group-name '%s'",
		g.Cluster.Region, strings.ReplaceAll(g.Name, "'", `'\''`))
}
