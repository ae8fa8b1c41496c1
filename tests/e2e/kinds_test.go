package e2e

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// A kind is what a random sequence must know to drive one of the two components.
type kind struct {
	// component and group are the types of the component and of its child.
	component, group string
	declare          func(*lab.Cluster) lab.Resource

	image, replacing, inPlace editable
	// imageIn is the image that a program asks for, and imageLabel where a node shows its own.
	imageIn    func(lab.Resource) any
	imageLabel string
	// closingAction is the IAM action with which a roll closes the old group to late nodes.
	closingAction string
}

// An editable is a property, and the values that a sequence may give it.
type editable struct {
	path   string
	values []any
}

func managedKind() kind {
	return kind{
		component: lab.RollingType, group: groupType, declare: (*lab.Cluster).RollingNodeGroup,
		image:         editable{"amiType", []any{lab.AL2023, lab.AL2023, "BOTTLEROCKET_x86_64"}},
		replacing:     editable{"instanceTypes", []any{[]string{"m5.xlarge"}, []string{"m5.large", "m5a.large"}}},
		inPlace:       editable{"labels.team", []any{"shop", "search"}},
		imageIn:       func(r lab.Resource) any { return r.Properties["amiType"] },
		imageLabel:    awssim.AMITypeLabel,
		closingAction: "eks:UpdateNodegroupConfig",
	}
}

func selfManagedKind() kind {
	return kind{
		component: lab.RollingASGType, group: asgType, declare: (*lab.Cluster).RollingAutoScalingGroup,
		image:         editable{"launchTemplate.version", []any{"2", "2", "3"}},
		replacing:     editable{"vpcZoneIdentifiers", []any{[]string{"subnet-a", "subnet-b"}, []string{"subnet-b", "subnet-c"}}},
		inPlace:       editable{"maxSize", []any{10, 30}},
		imageIn:       func(r lab.Resource) any { return r.Properties["launchTemplate"].(lab.Map)["version"] },
		imageLabel:    awssim.TemplateVersionLabel,
		closingAction: "autoscaling:SuspendProcesses",
	}
}

// nextImage is the image of the usual migration, on which faults make pods fail.
func (k kind) nextImage() any { return k.image.values[0] }

func (k kind) hasNextImage(node *corev1.Node) bool { return node.Labels[k.imageLabel] == k.nextImage() }
