package lab

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
)

// Starts keeps new pods from becoming Ready until a test lets them. So the test can act in mid-move, and races no clock.
type Starts struct {
	cluster   *Cluster
	workloads []string
	heal      func()

	mu sync.Mutex
	// started holds the pods that may be Ready, and allowed how many more may join them.
	started map[types.UID]bool
	allowed int
}

// HoldStarts holds the pods of some workloads that are made from now on.
func (c *Cluster) HoldStarts(workloads ...string) *Starts {
	c.t.Helper()
	s := &Starts{cluster: c, workloads: workloads, started: map[types.UID]bool{}}
	for _, pod := range c.Pods(workloads...) {
		s.started[pod.UID] = true
	}
	s.heal = c.Kubelets.KeepUnready(s.holds)
	return s
}

func (s *Starts) holds(pod *corev1.Pod, _ *corev1.Node) bool {
	if !slices.Contains(s.workloads, pod.Labels[judge.WorkloadLabel]) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started[pod.UID] && s.allowed > 0 {
		s.started[pod.UID] = true
		s.allowed--
	}
	return !s.started[pod.UID]
}

// LetOne lets one more pod start.
func (s *Starts) LetOne() {
	s.mu.Lock()
	s.allowed++
	s.mu.Unlock()
	s.cluster.Kubelets.KeepUnready(s.holds)() // which has the kubelets look at every pod again
}

// LetAll ends the hold.
func (s *Starts) LetAll() { s.heal() }
