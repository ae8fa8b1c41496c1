package lab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

// writes lists the AWS writes from the nth on.
func writes(l *lab.Lab, n int) []string {
	var actions []string
	for _, call := range l.AWS.Writes()[n:] {
		actions = append(actions, call.Action)
	}
	return actions
}

func TestStaticNameDeletesFirstAndCausesAnOutage(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	stack := l.Stack().Set("workers", l.NodeGroup().With("nodeGroupName", "workers"))
	stack.Up().Succeeds()
	l.Deployment("web", 3, lab.OnePerNode)
	l.Budget("web", lab.MinAvailable(2))
	l.DaemonSet("agent")

	l.Mark()
	stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds()
	l.AwaitReady("web", 3)

	require.Equal(t, []string{"eks:DeleteNodegroup", "eks:CreateNodegroup"}, writes(l, 1))
	require.Len(t, l.Deletions()[0].Pods, 3)
	require.Positive(t, l.Record("web").Outage())
	l.ExpectMoves("web", 3)
	l.ExpectNoLeftovers()
	unchanged := stack.Up("--expect-no-changes").Succeeds()
	t.Logf("an up with no changes took %s, and %s of CPU", unchanged.Took, unchanged.CPU)
}

func TestAutoNameCreatesFirst(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	stack := l.Stack().Set("workers", l.NodeGroup().WithOption("customTimeouts.create", "7m"))
	stack.Exports["asg"] = "${workers.resources[0].autoscalingGroups[0].name}"
	stack.Exports["id"] = "${workers.id}"
	stack.Up().Succeeds()
	old := l.Group()
	require.Regexp(t, `^workers-[0-9a-f]{7}$`, old.Name)
	require.Equal(t, lab.Map{"asg": old.AutoScalingGroup(), "id": "lab:" + old.Name}, stack.Outputs())
	require.Equal(t, 7*time.Minute, l.Provider.Operations()[0].Timeout)

	deployed := stack.Export().OfType(":NodeGroup")[0]
	require.Equal(t, []string{"diskSize"}, l.ProviderDiff(deployed, l.NodeGroup().With("diskSize", 50).Properties).GetReplaces())
	require.Empty(t, l.ProviderDiff(deployed, l.NodeGroup().With("subnetIds", []string{"subnet-c", "subnet-b", "subnet-a"}).Properties).GetDiffs())

	stack.Edit("workers", "amiType", lab.AL2023).Up().Succeeds("amiType")
	require.Equal(t, []string{"eks:CreateNodegroup", "eks:DeleteNodegroup"}, writes(l, 1))
	require.NotEqual(t, old.Name, l.Group().Name)

	stack.Refresh().Succeeds()
	stack.Preview("--expect-no-changes").Succeeds()
	stack.Destroy().Succeeds()
	require.Empty(t, l.Nodes())
}

func TestUpdatesInPlaceReachTheNodes(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	template := l.AWS.AddLaunchTemplate("nodes", awssim.TemplateVersion{}, awssim.TemplateVersion{HopLimit: 2})
	stack := l.Stack().Set("workers", l.NodeGroup().With("nodeGroupNamePrefix", "workers-").With("launchTemplate", lab.Map{"id": template, "version": "1"}))
	stack.Up().Succeeds()
	name := l.Group().Name

	l.EKS.Scale(name, 5)
	stack.EditOption("workers", "ignoreChanges", []string{"scalingConfig.desiredSize", "nodeGroupName", "nodeGroupNamePrefix"}).
		Edit("workers", "launchTemplate.version", "2").
		Edit("workers", "labels.team", "shop").
		Edit("workers", "tags.team", "shop").
		Edit("workers", "taints", []lab.Map{{"key": "dedicated", "effect": "NO_SCHEDULE"}})
	stack.Up("--refresh").Succeeds()

	require.Equal(t, "shop", l.Group().Tags["team"])
	require.Len(t, l.Nodes(name), 5)
	for _, node := range l.Nodes() {
		require.Subset(t, node.Labels, map[string]string{"team": "shop", "eks.amazonaws.com/sourceLaunchTemplateVersion": "2"})
		require.Contains(t, node.Spec.String(), "dedicated")
	}
	stack.Preview("--expect-no-changes").Succeeds()
}

func TestCreateFailedLeavesPartialState(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	stack := l.Stack().Set("workers", l.NodeGroup())
	stack.Up().Succeeds()

	l.EKS.Break(awssim.NeverJoin, awssim.AMI(lab.AL2023))
	stack.Edit("workers", "amiType", lab.AL2023).Up().Fails("CREATE_FAILED", "NodeCreationFailure")
	groups := stack.Export().OfType(":NodeGroup")
	require.Len(t, groups, 2)
	require.NotEmpty(t, groups[0].InitErrors)
	require.True(t, groups[1].Delete)

	// The hazard that the product has to close: a retry keeps the failed group and deletes the good one.
	stack.Up().Succeeds()
	require.Equal(t, "CREATE_FAILED", l.Group().Status)
}

func TestV7WithAnExplicitProvider(t *testing.T) {
	t.Parallel()
	l := lab.NewWith(t, lab.Options{AWSv7: true, Region: "eu-west-1"})
	role := l.AWS.AddRole("deployer")
	stack := l.Stack().
		Set("europe", lab.Resource{Type: "pulumi:providers:aws", Properties: lab.Map{
			"region": "eu-west-1", "assumeRoles": []lab.Map{{"roleArn": role.ARN}},
		}}).
		Set("workers", l.NodeGroup().WithOption("provider", "${europe}").
			With("updateConfig", lab.Map{"maxUnavailable": 2, "updateStrategy": "MINIMAL"}).
			With("nodeRepairConfig", lab.Map{"enabled": true, "maxParallelNodesRepairedCount": 2}))
	stack.Up().Succeeds()

	create := l.AWS.Writes()[0]
	require.Equal(t, []any{"deployer", "eu-west-1", true}, []any{create.Identity, create.Region, create.ByProvider})
	stack.Preview("--refresh", "--expect-no-changes").Succeeds()
}

func TestKilledRunLeavesItsGroupCreating(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	release := l.EKS.Break(awssim.HoldCreating, awssim.AnyGroup)
	stack := l.Stack().Set("workers", l.NodeGroup())

	stack.StartUp().Await("the group exists", func() bool { return len(l.GroupNames()) == 1 }).Kill().Wait().Fails()
	require.Equal(t, "CREATING", l.Group().Status)
	require.Len(t, stack.Export().PendingOperations, 1)
	release()
	l.Eventually("the group to be ACTIVE", func() bool { return l.Group().Status == "ACTIVE" })

	stack.Run("cancel", "--yes").Succeeds()
	release = l.EKS.Break(awssim.HoldCreating, awssim.AnyGroup)
	run := stack.StartUp().Await("a second group exists", func() bool { return len(l.GroupNames()) == 2 })
	run.Interrupt().AwaitOutput("^C received")
	release()
	run.Wait().Fails("cancel")
}

func TestKubernetesProviderAwaitsARollout(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	labels := lab.Map{"app": "web"}
	stack := l.Stack().Set("workers", l.NodeGroup()).
		Set("k8s", lab.Resource{Type: "pulumi:providers:kubernetes", Properties: lab.Map{"kubeconfig": lab.Map{"fn::secret": l.KubeconfigAs("")}}}).
		Set("settings", lab.Resource{Type: "kubernetes:core/v1:ConfigMap"}.With("metadata.name", "first")).
		Set("web", lab.Resource{Type: "kubernetes:apps/v1:Deployment"}.WithOption("provider", "${k8s}").With("spec", lab.Map{
			"replicas": 2, "selector": lab.Map{"matchLabels": labels},
			"template": lab.Map{"metadata": lab.Map{"labels": labels}, "spec": lab.Map{
				"nodeSelector": lab.Map{awssim.GroupLabel: "${workers.nodeGroupName}"},
				"containers":   []lab.Map{{"name": "main", "image": "${settings.metadata.name}"}},
			}},
		}))
	stack.Preview().Succeeds()
	stack.Up().Succeeds()
	require.Equal(t, 2, l.Record("web").Ready())
	require.NotContains(t, stack.Export().JSON, l.RESTConfig.BearerToken)

	stack.Edit("settings", "metadata.name", "second").Up().Succeeds("1 replaced")
	require.Equal(t, "second", l.Pods("web")[0].Spec.Containers[0].Image)
}

func TestV6ProviderIdentitiesAndAutonaming(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	user, role := l.AWS.AddUser("ci"), l.AWS.AddRole("deployer")
	stack := l.Stack().
		Set("keys", lab.Resource{Type: "pulumi:providers:aws", Properties: lab.Map{
			"accessKey": user.AccessKey, "secretKey": user.SecretKey, "assumeRole": lab.Map{"roleArn": role.ARN},
		}}).
		Set("ambient", l.NodeGroup()).
		Set("explicit", l.NodeGroup().WithOption("provider", "${keys}"))
	stack.Config["aws:profile"] = l.AWS.AddUser("laptop").Name
	stack.Config["pulumi:autonaming"] = lab.Map{"mode": "verbatim"}
	stack.Up().Succeeds()

	creators := map[string]string{}
	for _, call := range l.AWS.Writes() {
		creators[call.Group] = call.Identity
	}
	require.Equal(t, map[string]string{"ambient": "laptop", "explicit": "deployer"}, creators)
	require.NotContains(t, stack.Export().JSON, user.SecretKey)

	stack.Edit("ambient", "amiType", lab.AL2023).Up().Succeeds()
	require.Equal(t, []string{"eks:DeleteNodegroup", "eks:CreateNodegroup"}, writes(l, 2))
}
