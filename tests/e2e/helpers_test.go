package e2e

import (
	"bytes"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const (
	groupType = "aws:eks/nodeGroup:NodeGroup"
	drainType = "eksroll:index:Drain"

	// shortStall is for the few stories about what the real engine or API server does after a stall. The others are in package sim.
	shortStall = "6s"
	longStall  = "2m"
)

var (
	groupURN = lab.URN("workers", lab.RollingType, groupType)
	drainURN = lab.URN("workers", lab.RollingType, drainType)
)

// A story is a lab with a stack whose node group is called workers.
type story struct {
	*lab.Lab
	t     *testing.T
	stack *lab.Stack
	// first is the name of the group that the story began with.
	first string
	// guarded are the workloads of three that must keep two pods Ready throughout.
	guarded []string
}

// begin starts a lab with an empty stack.
func begin(t *testing.T, options lab.Options) *story {
	t.Helper()
	t.Parallel()
	l := lab.NewWith(t, options)
	return &story{Lab: l, t: t, stack: l.Stack()}
}

// rolling begins with a RollingNodeGroup of three nodes, and the given properties as path, value, ...
func rolling(t *testing.T, properties ...any) *story {
	t.Helper()
	s := begin(t, lab.Options{})
	return s.deploy(with(s.RollingNodeGroup(), properties...))
}

func with(r lab.Resource, properties ...any) lab.Resource {
	for pair := range slices.Chunk(properties, 2) {
		r = r.With(pair[0].(string), pair[1])
	}
	return r
}

func (s *story) deploy(workers lab.Resource) *story {
	s.t.Helper()
	s.stack.Set("workers", workers).Up().Succeeds()
	s.first = s.GroupNames()[0]
	return s
}

// withWorkloads adds web, under a budget of 2 in 3, and api, under none. It then starts the judge.
func (s *story) withWorkloads() *story {
	s.t.Helper()
	s.guard("web", lab.OnePerNode, lab.NeverSurges)
	s.Budget("web", lab.MinAvailable(2))
	s.guard("api")
	s.Mark()
	return s
}

// guard adds a Deployment of three, which expectUnharmed then holds to two.
func (s *story) guard(name string, options ...lab.Option) {
	s.t.Helper()
	s.Deployment(name, 3, options...)
	s.guarded = append(s.guarded, name)
}

func (s *story) edit(properties ...any) *lab.Stack {
	return s.stack.Set("workers", with(s.stack.Resources["workers"], properties...))
}

// migrate makes the edit from AL2 to AL2023, and any others.
func (s *story) migrate(properties ...any) *lab.Stack {
	s.edit("amiType", lab.AL2023)
	return s.edit(properties...)
}

func (s *story) revert() *lab.Stack {
	return s.edit("amiType", lab.AL2, "drain.stallTimeout", longStall)
}

// stall leaves a roll stopped by web's budget, before any pod of web has moved.
func (s *story) stall() (relax func()) {
	s.t.Helper()
	s.Budget("web", lab.MinAvailable(3))
	s.migrate()
	s.interruptWhenBlocked("PodDisruptionBudget default/web")
	return func() { s.Budget("web", lab.MinAvailable(2)) }
}

// expectRolledOnto checks the promises once a roll is over.
func (s *story) expectRolledOnto(amiType string) {
	s.t.Helper()
	require.NotEqual(s.t, s.first, s.Group().Name)
	require.Equal(s.t, amiType, s.Group().AMIType)
	s.expectUnharmed()
	s.ExpectNonePending()
	s.ExpectNoLeftovers()
	s.expectSettled()
}

func (s *story) expectUnharmed() {
	s.t.Helper()
	for _, workload := range s.guarded {
		s.ExpectFloor(workload, 2)
	}
	s.ExpectGroupsEmptyWhenDeleted()
}

func (s *story) expectSettled() {
	s.t.Helper()
	s.stack.Preview("--expect-no-changes").Succeeds().Omits("warning:", "will roll")
}

// expectFirstStanding checks that nobody has asked for the first group's deletion.
func (s *story) expectFirstStanding() {
	s.t.Helper()
	require.Contains(s.t, s.GroupNames(), s.first)
	for _, deletion := range s.Deletions() {
		require.NotEqual(s.t, s.first, deletion.Group)
	}
}

// expectUntouched checks that the first group is standing, open, and has all its pods.
func (s *story) expectUntouched() {
	s.t.Helper()
	s.expectFirstStanding()
	require.Zero(s.t, s.evictions())
	for _, node := range s.Nodes(s.first) {
		require.False(s.t, node.Spec.Unschedulable, "%s is cordoned", node.Name)
	}
}

// expectNoWrites runs a step, and checks that it changed nothing in AWS or in the cluster.
func (s *story) expectNoWrites(step func()) {
	s.t.Helper()
	aws, cluster := len(s.AWS.Writes()), s.API.Count(kube.Request.IsWrite)
	step()
	require.Empty(s.t, s.AWS.Writes()[aws:])
	require.Equal(s.t, cluster, s.API.Count(kube.Request.IsWrite))
}

func (s *story) evictions() int { return s.API.Count(kube.Request.IsEviction) }

func (s *story) evicting() bool { return s.evictions() > 0 }

func (s *story) group(name string) awssim.Group {
	s.t.Helper()
	groups := s.EKS.Groups()
	i := slices.IndexFunc(groups, func(g awssim.Group) bool { return g.Name == name })
	require.GreaterOrEqual(s.t, i, 0, "no group %s", name)
	return groups[i]
}

func (s *story) newest() awssim.Group {
	groups := s.EKS.Groups()
	return groups[len(groups)-1]
}

func (s *story) awaitReadyExactly(workload string, pods int) {
	s.t.Helper()
	s.Eventually(workload+"'s readiness to change", func() bool { return s.Record(workload).Ready() == pods })
}

// podsOn counts a workload's pods on a group's nodes.
func (s *story) podsOn(group, workload string) (n int) {
	nodes := s.group(group).Nodes
	for _, pod := range s.Pods(workload) {
		if slices.Contains(nodes, pod.Spec.NodeName) {
			n++
		}
	}
	return n
}

func breakAL2023(s *story, fault awssim.Fault) (heal func()) {
	return s.EKS.Break(fault, awssim.AMI(lab.AL2023))
}

// awaitPluginExit waits for the product's process to notice that the CLI was killed.
func (s *story) awaitPluginExit(run *lab.Run) {
	s.t.Helper()
	s.Eventually("the plugin to end", func() bool {
		return !slices.ContainsFunc(run.Orphans(), func(pid int) bool {
			command, _ := exec.Command("ps", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
			return bytes.Contains(command, []byte("pulumi-resource-eksroll"))
		})
	})
}

func taintKeys(taints []corev1.Taint) (keys []string) {
	for _, taint := range taints {
		keys = append(keys, taint.Key)
	}
	return keys
}

// diagnostics counts a text in the summary, where Pulumi repeats each warning that it has streamed.
func diagnostics(result lab.Result, text string) int {
	_, summary, _ := strings.Cut(result.Output, "Diagnostics:")
	return strings.Count(summary, text)
}

// retry is `pulumi up` for a roll that was rolled back.
func (s *story) retry() lab.Result {
	s.t.Helper()
	defer s.stack.Setenv("EKSROLL_RETRY", "")
	return s.stack.Setenv("EKSROLL_RETRY", "1").Up()
}
