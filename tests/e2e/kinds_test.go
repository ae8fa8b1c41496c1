package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// A kind is what a story must know to drive one of the two components.
type kind struct {
	// component and child are the types of the component and of its child.
	component, child string
	declare          func(*lab.Cluster) lab.Resource

	image, replacing, inPlace editable
	// imageIn is the image that a program asks for, and imageLabel where a node shows its own.
	imageIn    func(lab.Resource) any
	imageLabel string
	// desired and most are the inputs for the size and its maximum.
	desired, most string
	// scalingGroup is the expression for the name of the component's Auto Scaling group.
	scalingGroup string
	// closingAction is the IAM action with which a roll closes the old group to late nodes.
	closingAction string

	// plain declares the plain resource, and nameInput is what gives that a fixed name.
	plain     func(*lab.Cluster) lab.Resource
	nameInput string
	// firstImage is the one that a story begins on, and withImage matches the groups of an image.
	firstImage string
	withImage  func(string) awssim.Match
	// creationFault makes a group's creation fail, and the AWS provider then says creationFailure.
	creationFault   awssim.Fault
	creationFailure string
	// shortfall is what eksroll says of such a group, and deleteCommand how it tells the user to delete one.
	shortfall, deleteCommand string
	// isClosed reports whether a node that joins the group late would take no pods.
	isClosed func(awssim.Group) bool
	// replacedBy makes a group take an input from another resource, such that the AWS provider replaces it for that.
	replacedBy func(group lab.Resource, expression string) lab.Resource
}

// An editable is a property, and the values that a sequence may give it.
type editable struct {
	path   string
	values []any
}

func managedKind() kind {
	return kind{
		component: lab.RollingType, child: groupType, declare: (*lab.Cluster).RollingNodeGroup,
		image:      editable{"amiType", []any{lab.AL2023, lab.AL2023, "BOTTLEROCKET_x86_64"}},
		replacing:  editable{"instanceTypes", []any{[]string{"m5.xlarge"}, []string{"m5.large", "m5a.large"}}},
		inPlace:    editable{"labels.team", []any{"shop", "search"}},
		imageIn:    func(r lab.Resource) any { return r.Properties["amiType"] },
		imageLabel: awssim.AMITypeLabel,
		desired:    "scalingConfig.desiredSize", most: "scalingConfig.maxSize",
		scalingGroup:  "${workers.autoScalingGroupName}",
		closingAction: "eks:UpdateNodegroupConfig",

		plain: (*lab.Cluster).NodeGroup, nameInput: "nodeGroupName", firstImage: lab.AL2, withImage: awssim.AMI,
		creationFault: awssim.NeverJoin, creationFailure: "CREATE_FAILED", shortfall: "CREATE_FAILED", deleteCommand: "aws eks delete-nodegroup",
		isClosed:   func(g awssim.Group) bool { return len(g.Taints) > 0 },
		replacedBy: func(group lab.Resource, expression string) lab.Resource { return group.With("nodeRoleArn", expression) },
	}
}

func selfManagedKind() kind {
	return kind{
		component: lab.RollingASGType, child: asgType, declare: (*lab.Cluster).RollingAutoScalingGroup,
		image:      editable{"launchTemplate.version", []any{"2", "2", "3"}},
		replacing:  editable{"vpcZoneIdentifiers", []any{[]string{"subnet-a", "subnet-b"}, []string{"subnet-b", "subnet-c"}}},
		inPlace:    editable{"maxSize", []any{10, 30}},
		imageIn:    func(r lab.Resource) any { return r.Properties["launchTemplate"].(lab.Map)["version"] },
		imageLabel: awssim.TemplateVersionLabel,
		desired:    "desiredCapacity", most: "maxSize",
		scalingGroup:  "${workers.name}",
		closingAction: "autoscaling:SuspendProcesses",

		plain: (*lab.Cluster).AutoScalingGroup, nameInput: "name", firstImage: "1", withImage: awssim.OnTemplateVersion,
		creationFault: awssim.NoCapacity, creationFailure: "capacity satisfied", shortfall: "0 of 3", deleteCommand: "aws autoscaling delete-auto-scaling-group",
		isClosed: func(g awssim.Group) bool { return slices.Contains(g.ASG.Suspended, "Launch") },
		replacedBy: func(group lab.Resource, expression string) lab.Resource {
			hook := lab.Map{"name": "drain", "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "notificationMetadata": expression}
			return group.With("initialLifecycleHooks", []lab.Map{hook})
		},
	}
}

// nextImage is the image of the usual migration, on which faults make pods fail.
func (k kind) nextImage() string { return k.image.values[0].(string) }

func (k kind) hasNextImage(node *corev1.Node) bool { return node.Labels[k.imageLabel] == k.nextImage() }

// A kindStory is told of either kind of group.
type kindStory struct {
	*story
	kind
	groupURN, drainURN string
}

// forBothKinds tells a story twice, each time in a lab with an empty stack.
func forBothKinds(t *testing.T, tell func(*testing.T, kindStory)) {
	t.Parallel()
	for name, k := range map[string]kind{"managed": managedKind(), "self-managed": selfManagedKind()} {
		t.Run(name, func(t *testing.T) {
			tell(t, kindStory{begin(t, lab.Options{}), k, lab.URN("workers", k.component, k.child), lab.URN("workers", k.component, drainType)})
		})
	}
}

// workers is the component, with the given properties as path, value, ...
func (s kindStory) workers(properties ...any) lab.Resource {
	return with(s.declare(s.Cluster), properties...)
}

// migrate makes the edit to the next image, and any others.
func (s kindStory) migrate(properties ...any) *lab.Stack {
	s.edit(s.image.path, s.nextImage())
	return s.edit(properties...)
}

func (s kindStory) revert() *lab.Stack {
	return s.edit(s.image.path, s.firstImage, "drain.stallTimeout", longStall)
}

func (s kindStory) breakNextImage(fault awssim.Fault) (heal func()) {
	return s.EKS.Break(fault, s.withImage(s.nextImage()))
}

// expectRolledOnto checks the promises once a roll is over.
func (s kindStory) expectRolledOnto(image string) {
	s.t.Helper()
	require.NotEqual(s.t, s.first, s.Group().Name)
	for _, node := range s.Nodes() {
		require.Equal(s.t, image, node.Labels[s.imageLabel], node.Name)
	}
	s.expectUnharmed()
	s.ExpectInstancesEmptyWhenTerminated()
	s.ExpectNonePending()
	s.ExpectNoLeftovers()
	s.expectSettled()
}

func (s kindStory) neverReadyOnNextImage(workload string) (heal func()) {
	return s.Kubelets.KeepUnready(func(pod *corev1.Pod, node *corev1.Node) bool {
		return pod.Labels["app"] == workload && s.hasNextImage(node)
	})
}
