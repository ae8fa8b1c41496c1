package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
	"github.com/eksroll/pulumi-eksroll/tests/trial"
)

// beforeATrial is somebody's cluster, with a group and a workload of its own.
func beforeATrial(t *testing.T) *story {
	s := begin(t, lab.Options{})
	s.deploy(s.NodeGroup())
	s.Deployment("theirs", 3)
	s.Mark()
	return s
}

// trial returns the verdicts by step and assumption, once it has seen that the cluster is as it was.
func (s *story) trial(ctx context.Context, answer string, onStep func(step string, done bool)) (verdicts map[string]string, err error) {
	s.t.Helper()
	var terminal strings.Builder
	results, theirs := filepath.Join(s.t.TempDir(), "results.md"), s.group(s.first)
	err = trial.Trial{
		Cluster: lab.ClusterName, Image: "app", Pulumi: s.Pulumi, Env: s.Env(), SecretsProvider: s.SecretsProvider,
		AWS: aws.Config{Region: lab.Region, BaseEndpoint: &s.AWS.URL, Credentials: credentials.NewStaticCredentialsProvider(awssim.Admin.AccessKey, awssim.Admin.SecretKey, "")},
		In:  strings.NewReader(answer + "\n"), Out: &terminal, Results: results, Poll: 300 * time.Millisecond, Minute: trialMinute, OnStep: onStep,
	}.Run(ctx)
	s.t.Log(terminal.String())

	require.Equal(s.t, theirs, s.Group())
	s.ExpectMoves("theirs", 0)
	s.ExpectNoLeftovers()
	require.Empty(s.t, s.AWS.LaunchTemplates())
	namespaces, _ := s.Kube.CoreV1().Namespaces().List(s.t.Context(), metav1.ListOptions{})
	require.False(s.t, slices.ContainsFunc(namespaces.Items, func(n corev1.Namespace) bool { return strings.HasPrefix(n.Name, "eksroll") }))
	text, _ := os.ReadFile(results)
	require.NotContains(s.t, string(text), awssim.Account)
	verdicts = map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| ([\w-]+) \| (.*) \| (held|broken|yes|no|not tried) \|`).FindAllStringSubmatch(string(text), -1) {
		verdicts[row[1]+": "+row[2]] = row[3]
	}
	return verdicts, err
}

func countOf(verdicts map[string]string, wanted string) (n int) {
	for _, verdict := range verdicts {
		if verdict == wanted {
			n++
		}
	}
	return n
}

const trialMinute = 600 * time.Millisecond

const trialSteps, trialChecks, trialQuestions = 17, 29, 2

func TestTheTrialAsksFirstAndHoldsInTheLab(t *testing.T) {
	leaveToSoak(t)
	s := beforeATrial(t)
	s.expectNoWrites(func() {
		_, err := s.trial(t.Context(), "yes", nil)
		require.ErrorContains(t, err, "nothing was created")
		require.ErrorContains(t, trial.Trial{}.Run(t.Context()), "make trial CLUSTER=name")
	})

	verdicts, err := s.trial(t.Context(), lab.ClusterName, nil)

	require.NoError(t, err)
	require.Equal(t, trialSteps+trialChecks, countOf(verdicts, "held"), verdicts)
	require.Equal(t, trialQuestions, countOf(verdicts, "no"), verdicts)
}

func TestEachOfTheTrialsChecksCanFail(t *testing.T) {
	leaveToSoak(t)
	s := beforeATrial(t)
	oldest := func() awssim.Group { return s.EKS.Groups()[1] }
	oldestSelfManaged := func() awssim.Group { return s.EKS.Groups()[2] }
	replaceInstances := func(g awssim.Group) {
		for _, node := range g.Nodes {
			s.EKS.Vanish(node)
		}
		s.EKS.Scale(g.Name, g.Scaling.Desired)
		s.AwaitReady("web", 3)
	}
	untagNewest := func() { s.EKS.Untag(s.newest().Name, "eksroll-trial") }
	untagSelfManaged := func() { s.EKS.Untag(s.newest().Name, "kubernetes.io/cluster/"+lab.ClusterName) }
	var heals []func()
	breakWith := func(heal ...func()) { heals = heal }
	refuse := func(path string) func() {
		return s.API.Inject(kube.Fault{Status: 403, Match: func(r kube.Request) bool { return r.Method == "POST" && strings.HasSuffix(r.Path, path) }})
	}
	before := map[string]func(){
		"create": func() { breakWith(s.EKS.Break(awssim.LateLabel, awssim.AnyGroup)) },
		"adopt":  func() { breakWith(refuse("reviews")) },
		"canary": func() { breakWith(s.AWS.Deny("autoscaling:DeleteTags"), refuse("/events")) },
		"abort":  func() { s.EKS.Scale(s.newest().Name, 2) },
		"wave":   func() { s.EKS.Scale(oldest().Name, 3) },
		"waves": func() {
			time.AfterFunc(25*trialMinute, s.EKS.HoldTerminations())
		},
		"degrade": s.EKS.TakeChangesWhileDegraded,
	}
	after := map[string]func(){
		"adopt":  func() { replaceInstances(oldest()); s.EKS.Untag(oldest().Name, "eksroll-trial") },
		"canary": func() { replaceInstances(oldest()); s.EKS.Scale(s.newest().Name, 3); untagNewest() },
		"abort":  func() { s.EKS.Untag(oldest().Name, "k8s.io/cluster-autoscaler/enabled"); untagNewest() },
		"wave":   untagNewest,
		"linger": func() {
			s.EKS.AddNode(oldest().Name)
			s.EKS.TagASG(oldest().Name, "k8s.io/cluster-autoscaler/enabled", "true")
		},
		"sicken": func() { replaceInstances(oldest()) },
		"waves":  untagNewest,
		"shrink": func() { replaceInstances(oldest()); untagNewest() },
		"asg-create": func() {
			require.NoError(t, kube.EditNode(t.Context(), s.Kube, s.newest().Nodes[0], func(n *corev1.Node) { delete(n.Labels, corev1.LabelNodeExcludeBalancers) }))
		},
		"asg-adopt": func() { replaceInstances(oldestSelfManaged()); untagSelfManaged() },
		"asg-canary": func() {
			s.EKS.Vanish(oldestSelfManaged().Nodes[0])
			s.EKS.Scale(s.newest().Name, 3)
			untagSelfManaged()
		},
		"asg-roll": untagSelfManaged,
	}

	verdicts, err := s.trial(t.Context(), lab.ClusterName, func(step string, done bool) {
		if !done {
			for _, heal := range heals {
				heal()
			}
			heals = nil
		}
		if fault := map[bool]map[string]func(){false: before, true: after}[done][step]; fault != nil {
			fault()
		}
	})

	require.ErrorIs(t, err, trial.ErrBroken)
	require.Equal(t, []int{trialSteps, trialChecks, trialQuestions},
		[]int{countOf(verdicts, "held"), countOf(verdicts, "broken"), countOf(verdicts, "yes")}, verdicts)
}

func TestTheTrialCleansUpAfterAFailureAndAnInterrupt(t *testing.T) {
	leaveToSoak(t)
	s := beforeATrial(t)
	var heal func()
	verdicts, err := s.trial(t.Context(), lab.ClusterName, func(step string, _ bool) {
		if step == "canary" {
			heal = s.EKS.Break(awssim.NeverJoin, awssim.AnyGroup)
		}
	})
	require.ErrorIs(t, err, trial.ErrBroken)
	require.Equal(t, "broken", verdicts["canary: A roll pauses after one node"])
	require.Equal(t, "not tried", verdicts["shrink: AWS ends that instance, and no other"])
	heal()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.API.Inject(kube.Fault{Match: kube.Request.IsEviction, Before: interrupt})
	verdicts, err = s.trial(ctx, lab.ClusterName, nil)
	require.ErrorIs(t, err, trial.ErrBroken)
	require.Zero(t, countOf(verdicts, "broken"), verdicts)
}
