package operators

import (
	"fmt"
	"maps"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

var argo = operator{
	name: "argo-rollouts", module: "github.com/argoproj/argo-rollouts", crds: "manifests/crds/*-crd.yaml",
	// It can only listen on every address. Given no valid port, it logs an error and runs on without listening.
	args: []string{"--leader-elect=false", "--metricsPort=-1", "--healthzPort=-1"},
}

var rollouts = kind{"Rollout", schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"}}

func TestRolloutsAtRest(t *testing.T) {
	s := begin(t, argo, "updateConfig.maxUnavailable", 3)
	s.rollout("free", 3, nil)
	s.rollout("min", 4, nil)
	s.Budget("min", lab.MinAvailable(3))
	s.rollout("max", 4, nil)
	s.Budget("max", lab.MaxUnavailable(1))

	s.roll()

	for name, replicas := range map[string]int{"free": 3, "min": 4, "max": 4} {
		s.ExpectFloor(name, replicas-1)
		s.ExpectMoves(name, replicas)
		s.awaitPhase(rollouts, name, "Healthy")
	}
}

func TestRolloutPausedInMidCanaryUnderABudget(t *testing.T) {
	s := begin(t, argo, "updateConfig.maxUnavailable", 3)
	s.canary("web")
	s.Budget("web", lab.MaxUnavailable(1))

	s.roll()

	s.ExpectFloor("web", 3)
	s.expectStillAtHalf("web")
}

func TestRolloutPausedInMidCanary(t *testing.T) {
	s := begin(t, argo, "updateConfig.maxUnavailable", 3)
	s.canary("web")

	s.roll()

	s.ExpectFloor("web", 3)
	s.expectStillAtHalf("web")
}

func TestRolloutPromotedDuringAPause(t *testing.T) {
	s := begin(t, argo)
	s.canary("web")
	s.migrate("drain.pauseAfter", 1).Up().Fails("paused")

	s.kubectl("patch", "rollout", "web", "--subresource=status", "--type=merge", "--patch", `{"status":{"promoteFull":true}}`)
	s.awaitPhase(rollouts, "web", "Healthy")
	s.edit("drain.pauseAfter", nil).Up().Succeeds()

	s.expectRolled()
	s.ExpectFloor("web", 3)
	assert.Equal(t, map[string]int{"v2": 4}, s.images("web"))
}

func TestRolloutInBlueGreenLosesItsPreviewDuringAPause(t *testing.T) {
	s := begin(t, argo)
	s.blueGreen("web")
	s.migrate("drain.pauseAfter", 1).Up().Fails("paused")

	// Going back to the active version halves the Rollout's pods for good.
	s.release("web", "web", "v1")
	s.Eventually("the preview's pods to go", func() bool { return len(s.Pods("preview")) == 0 })
	s.edit("drain.pauseAfter", nil).Up().Succeeds()

	s.expectRolled()
	s.ExpectFloor("web", 2)
}

func TestRolloutInBlueGreen(t *testing.T) {
	s := begin(t, argo, "updateConfig.maxUnavailable", 3)
	s.blueGreen("web")

	s.roll()

	s.ExpectFloor("web", 2)
	s.ExpectFloor("preview", 2)
	assert.Equal(t, "Paused", s.status(rollouts, "web", "phase"))
}

func TestRolloutWithMinReadySeconds(t *testing.T) {
	s := begin(t, argo)
	s.rollout("web", 3, lab.Map{"minReadySeconds": 10})
	fewest := s.watchAvailable("web")

	s.roll()

	assert.EqualValues(t, 2, fewest.Load(), "the fewest availableReplicas")
}

func TestRolloutOfOneReplica(t *testing.T) {
	s := begin(t, argo)
	s.rollout("solo", 1, nil)
	s.Budget("solo", lab.MinAvailable(1))

	// Only a Deployment surges.
	s.migrate("drain.stallTimeout", "10s", "drain.surge", true).Preview().Succeeds("PodDisruptionBudget default/solo")
	s.stack.Up().Fails("PodDisruptionBudget default/solo allows no disruption")
	s.expectFirstStanding()

	s.kubectl("scale", "rollout", "solo", "--replicas=2")
	s.edit("drain.stallTimeout", "1m").Up().Succeeds()
	s.expectRolled()
	s.ExpectFloor("solo", 1)
}

// rollout creates one, with any other fields of its spec, and waits until it is Healthy.
func (s *story) rollout(name string, replicas int, fields lab.Map) {
	s.t.Helper()
	spec := lab.Map{
		"replicas": replicas,
		"selector": lab.Map{"matchLabels": lab.Map{"rollout": name}},
		"template": lab.Map{
			"metadata": lab.Map{"labels": lab.Map{"rollout": name, judge.WorkloadLabel: name}},
			"spec":     lab.Map{"containers": []lab.Map{{"name": "main", "image": "v1"}}},
		},
		"strategy": lab.Map{"canary": lab.Map{}},
	}
	maps.Copy(spec, fields)
	s.create(rollouts, name, spec)
	s.awaitPhase(rollouts, name, "Healthy")
	s.AwaitReady(name, replicas)
}

// release changes a Rollout's image, and the workload that the judge counts the new pods under.
func (s *story) release(name, workload, image string) {
	s.t.Helper()
	s.kubectl("patch", "rollout", name, "--type=merge", "--patch", fmt.Sprintf(
		`{"spec":{"template":{"metadata":{"labels":{%q:%q}},"spec":{"containers":[{"name":"main","image":%q}]}}}}`,
		judge.WorkloadLabel, workload, image))
}

// canary creates a Rollout of four, paused with two pods of each version.
func (s *story) canary(name string) {
	s.t.Helper()
	s.rollout(name, 4, lab.Map{"strategy": lab.Map{"canary": lab.Map{
		"maxUnavailable": 0, "steps": []lab.Map{{"setWeight": 50}, {"pause": lab.Map{}}},
	}}})
	s.release(name, name, "v2")
	s.awaitPhase(rollouts, name, "Paused")
	s.expectStillAtHalf(name)
}

func (s *story) expectStillAtHalf(name string) {
	s.t.Helper()
	assert.Equal(s.t, "Paused", s.status(rollouts, name, "phase"))
	assert.Equal(s.t, map[string]int{"v1": 2, "v2": 2}, s.images(name))
}

// blueGreen creates a Rollout of three, and three more pods called preview that await promotion.
func (s *story) blueGreen(name string) {
	s.t.Helper()
	_, err := s.Kube.CoreV1().Services(metav1.NamespaceDefault).Create(s.t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"rollout": name}, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	s.rollout(name, 3, lab.Map{"strategy": lab.Map{"blueGreen": lab.Map{
		"activeService": name, "autoPromotionEnabled": false, "scaleDownDelaySeconds": 1,
	}}})
	s.release(name, "preview", "v2")
	s.awaitPhase(rollouts, name, "Paused")
	s.AwaitReady("preview", 3)
}

// images counts a workload's pods by their image.
func (s *story) images(workload string) map[string]int {
	counts := map[string]int{}
	for _, pod := range s.Pods(workload) {
		counts[pod.Spec.Containers[0].Image]++
	}
	return counts
}

// watchAvailable keeps the fewest availableReplicas that Argo reports from now on.
func (s *story) watchAvailable(name string) *atomic.Int64 {
	s.t.Helper()
	watch, err := s.client(rollouts).Watch(s.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	require.NoError(s.t, err)
	var fewest atomic.Int64
	fewest.Store(1 << 62)
	go func() {
		for event := range watch.ResultChan() {
			if rollout, ok := event.Object.(*unstructured.Unstructured); ok && rollout.GetName() == name {
				available, _, _ := unstructured.NestedInt64(rollout.Object, "status", "availableReplicas")
				fewest.Store(min(fewest.Load(), available))
			}
		}
	}()
	return &fewest
}
