package drain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
)

const delay = defaultBalancerDelay

// fronted has new nodes that have only just become Ready, and a Service for web.
func fronted(oldNodes int, edit func(*corev1.Service)) *world {
	w := newWorld(oldNodes, 1)
	w.editNode("new-0", func(n *corev1.Node) { n.Status.Conditions[0].LastTransitionTime.Time = w.now })
	s := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Annotations: map[string]string{}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": "web"}},
	}
	edit(s)
	w.publish(s)
	return w
}

func byAnyNode(*corev1.Service) {}
func byOwnNode(s *corev1.Service) {
	s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}
func byIP(s *corev1.Service) {
	s.Annotations["service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"] = "ip"
}

// addWeb has a pod on each old node, and long enough ago.
func (w *world) addWeb(pods int, edits ...podEdit) {
	var nodes []string
	for i := range pods {
		nodes = append(nodes, fmt.Sprint("old-", i))
	}
	w.now = w.now.Add(-time.Hour)
	w.add(web.with(edits...), nodes...)
	w.now = w.now.Add(time.Hour)
}

func (w *world) excluded() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(w.nodes)) {
		if metav1.HasLabel(w.nodes[name].ObjectMeta, corev1.LabelNodeExcludeBalancers) {
			names = append(names, name)
		}
	}
	return names
}

func TestOldNodesLeaveOnceNewOnesAreInAndEndOnceTheyAreOut(t *testing.T) {
	w := fronted(3, byAnyNode)
	w.roll.StallTimeout = time.Minute

	plan := expect(t, w)
	require.Equal(t, 3, plan.Drained)
	require.Empty(t, w.excluded())
	giveUpAt, _ := NewStallClock(w.roll, w.now).Observe(plan, w.memory, w.now)
	require.Equal(t, w.now.Add(delay+time.Minute), giveUpAt, "the wait is no stall")

	w.now = w.now.Add(delay)
	require.False(t, expect(t, w).Done)
	require.Len(t, w.excluded(), 3)

	w.now = w.now.Add(delay)
	require.True(t, expect(t, w).Done)
}

func TestOnlyTheTimeThatALoadBalancerTakesIsNoStall(t *testing.T) {
	w := newWorld(1, 1)
	clock := NewStallClock(w.roll, w.now)
	clock.Observe(Plan{balancersDue: w.now.Add(delay), balancersPatience: 2 * delay}, w.memory, w.now)

	answered := w.now.Add(time.Second)
	giveUpAt, _ := clock.Observe(Plan{}, w.memory, answered)

	require.Equal(t, answered.Add(w.roll.StallTimeout), giveUpAt)
}

func TestAWaveEndsNoInstanceThatStillGetsRequests(t *testing.T) {
	w := inWaves()
	w.roll.LoadBalancerDelay = new(delay)
	require.Empty(t, w.firstWave(t).Remove)
	require.Equal(t, []string{"old-0"}, w.excluded())

	w.now = w.now.Add(delay)
	require.NotEmpty(t, expect(t, w).Remove)
}

func TestAnOldTargetServesUntilANewOneDoes(t *testing.T) {
	w := fronted(2, byOwnNode)
	w.roll.MaxUnavailable = 2
	w.addWeb(2)
	after := func(wait time.Duration, excluded int, moves ...string) {
		t.Helper()
		w.now = w.now.Add(wait)
		expect(t, w, moves...)
		require.Len(t, w.excluded(), excluded)
	}

	after(0, 1)
	after(delay, 1, "evict web-0")
	w.replace("web-0", ready)
	after(0, 1)
	after(delay, 2)
	after(delay, 2, "evict web-1")
}

func TestASingleTargetIsNeverCutOff(t *testing.T) {
	w := fronted(1, byOwnNode)
	w.roll.NoSurge = false
	w.addWeb(1)
	w.now = w.now.Add(time.Hour)
	expect(t, w, "surge web-0")
	w.editPod(w.spawn(w.apps["web"]), on("new-0"))
	expect(t, w)
	require.Empty(t, w.excluded())

	w.now = w.now.Add(delay)
	expect(t, w)
	w.now = w.now.Add(delay)
	expect(t, w, "evict web-0")
}

func TestTheDelaysOfManyTargetsPassSideBySide(t *testing.T) {
	for name, c := range map[string]struct {
		front  func(*corev1.Service)
		edit   podEdit
		delays time.Duration
	}{
		"any node":        {byAnyNode, func(*corev1.Pod) {}, 2},
		"their own nodes": {byOwnNode, func(*corev1.Pod) {}, 4},
		"their addresses": {byIP, func(*corev1.Pod) {}, 2},
		"with a target gate": {byIP, func(p *corev1.Pod) {
			p.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "target-health.elbv2.k8s.aws/web"}}
		}, 0},
	} {
		w := fronted(12, c.front)
		w.addWeb(12, c.edit)
		foreseen := w.preview().BalancerWait

		for plan, moves := w.run(); !plan.Done; plan, moves = w.run() {
			for _, move := range moves {
				w.replace(strings.TrimPrefix(move, "evict "), ready)
			}
			if len(moves) == 0 {
				require.False(t, plan.Recheck.IsZero(), "%s: %v", name, report.Summarize(plan.Blockers))
				w.now = plan.Recheck
			}
		}

		assert.Equal(t, c.delays*delay, foreseen, name)
		assert.InDelta(t, foreseen, w.now.Sub(epoch), float64(delay), name)
		assert.LessOrEqual(t, w.now.Sub(epoch), foreseen, name)
	}
}

func TestAnInstanceIsDeregisteredBeforeItsHostPortCloses(t *testing.T) {
	w := newWorld(2, 1)
	w.add(onHostPort("ingress", 443), "old-0", "old-1")
	targets := map[string]bool{"i-old-0": true, "i-old-1": true, "i-new-0": false}
	w.roll.Old[0].Balancers = []cloud.Balancer{{Name: "front", Targets: targets}}

	expect(t, w)
	require.Equal(t, []string{"old-0"}, w.excluded())
	delete(targets, "i-old-0")
	expect(t, w, "evict ingress-0")
	w.replace("ingress-0", ready)

	require.Contains(t, expect(t, w).Blockers[0].Reason, "until another instance is healthy in front")
	targets["i-new-0"] = true
	expect(t, w)
	require.Len(t, w.excluded(), 2)
}

func TestWhichIngressHasALoadBalancerOfItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		class, hostname string
		direct          bool
	}{
		"by its class":             {"alb", "", true},
		"by its address":           {"public", "own.example", true},
		"not one behind a Service": {"nginx", "nginx.example", false},
	} {
		w := fronted(1, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
		w.addWeb(1)
		w.publish(&corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}, Status: corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{Hostname: "nginx.example"}}}}})
		ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
		ingress.Spec.IngressClassName, ingress.Spec.DefaultBackend = &c.class, &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "web"}}
		ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{Hostname: c.hostname}}
		w.publish(ingress)

		assert.Equal(t, c.direct, strings.Contains(report.List("", w.preview().Harms), "give it a preStop delay"), name)
	}
}

func TestEndingLaunchingAndJoiningAreEachProgress(t *testing.T) {
	w := inWaves()
	clock := NewStallClock(w.roll, w.now)
	clock.Observe(w.firstWave(t), w.memory, w.now)
	for _, step := range []func(){
		func() { w.terminate("old-0") },
		func() { w.roll.New.Desired, w.roll.New.Instances = 2, []string{"i-new-0", "i-new-1"} },
		func() { w.addNode("new-1", "new"); w.editNode("new-1", readiness(corev1.ConditionFalse)) },
	} {
		w.now = w.now.Add(50 * time.Minute)
		step()
		giveUpAt, _ := clock.Observe(expect(t, w), w.memory, w.now)
		require.Equal(t, w.now.Add(time.Hour), giveUpAt)
	}
}
