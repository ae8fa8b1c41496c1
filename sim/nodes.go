package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A node is the object, and what is really so of it.
type node struct {
	*corev1.Node
	// group and instance are nil for a node that no stack has made.
	group       *group
	instance    *instance
	image       int
	alive, sick bool
	// unwatched is true if it joined after a teardown had ended, with no Drain left to run.
	unwatched bool
	pods      []*pod
	// lastOutput is when the last pod ended whose logs are on it.
	lastOutput time.Time
}

const (
	groupLabel = "eks.amazonaws.com/nodegroup"
	// PoolLabel is on each node of a component, with the component's name.
	PoolLabel = "pool"
	// OursLabel is on the nodes of every component.
	OursLabel = "pulumi"
)

// conditionTaints are those that the node controller keeps in step with a node's state.
var conditionTaints = []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}

func (n *node) String() string {
	if n.group == nil {
		return n.Name
	}
	return fmt.Sprintf("%s (%s)", n.Name, n.group)
}

func (n *node) condition() corev1.ConditionStatus { return n.Status.Conditions[0].Status }
func (n *node) ready() bool                       { return n.condition() == corev1.ConditionTrue }

// AddKarpenterNodes adds Ready nodes that belong to no group.
func (w *World) AddKarpenterNodes(nodes int) {
	w.do(func() {
		for i := range nodes {
			w.addNode(w.name("i-"), zones[i%len(zones)], map[string]string{"karpenter.sh/nodepool": "default"})
		}
	})
}

// join registers an instance's node.
func (w *World) join(i *instance) {
	g := i.group
	labels := map[string]string{PoolLabel: g.pool, OursLabel: "true"}
	if g.managed != nil {
		labels[groupLabel] = g.name
	}
	n := w.addNode(i.id, i.zone, labels)
	n.group, n.instance, n.image, i.node = g, i, g.image, n
	isItsDrain := func(s *stored) bool { return s.urn.Type() == drainType && s.component.self == g.component }
	stack := g.component.stack
	n.unwatched = stack.runs[len(stack.runs)-1].declares(g.component) == nil && !slices.ContainsFunc(stack.state, isItsDrain)
	if g.managed != nil {
		n.Spec.Taints = append(n.Spec.Taints, g.managed.taints...)
		w.put(n.Node)
	}
}

func (w *World) addNode(instance, zone string, labels map[string]string) *node {
	name := "node-" + instance[len("i-"):]
	maps.Copy(labels, map[string]string{
		corev1.LabelHostname: name, corev1.LabelTopologyZone: zone, corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux",
	})
	n := &node{alive: true, Node: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: map[string]string{"node.alpha.kubernetes.io/ttl": "0"}},
		Spec: corev1.NodeSpec{
			ProviderID: "aws:///" + zone + "/" + instance,
			Taints:     []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}},
		},
	}}
	n.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewMilliQuantity(nodeMilliCPU, resource.DecimalSI), corev1.ResourcePods: *resource.NewQuantity(110, resource.DecimalSI),
	}
	w.nodes = append(w.nodes, n)
	w.setCondition(n, corev1.ConditionFalse)
	w.after(w.takes(nodeReady, name), func() {
		if n.alive {
			w.setCondition(n, corev1.ConditionTrue)
		}
	})
	return n
}

func (w *World) setCondition(n *node, status corev1.ConditionStatus) {
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now()}}
	w.monitor(n)
}

// Sicken has EKS's monitoring agent report a fault on every node with one of some images, and on no other. They stay Ready.
func (w *World) Sicken(images ...int) {
	w.do(func() {
		w.sickImages = images
		for _, n := range w.nodes {
			w.monitor(n)
		}
	})
}

func (w *World) monitor(n *node) {
	networking := corev1.NodeCondition{Type: "NetworkingReady", Status: corev1.ConditionTrue}
	if n.sick = slices.Contains(w.sickImages, n.image); n.sick {
		networking.Status = corev1.ConditionFalse
	}
	n.Status.Conditions = append(n.Status.Conditions[:1], networking)
	w.put(n.Node)
}

// reconcileNodes is the node controller's tainting.
func (w *World) reconcileNodes() {
	for _, n := range w.nodes {
		for i, wanted := range []bool{n.Spec.Unschedulable, n.condition() == corev1.ConditionFalse, n.condition() == corev1.ConditionUnknown} {
			w.setTaint(n, corev1.Taint{Key: conditionTaints[i], Effect: corev1.TaintEffectNoSchedule}, wanted)
		}
	}
}

func (w *World) setTaint(n *node, taint corev1.Taint, wanted bool) {
	switch i := slices.IndexFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key }); {
	case wanted == (i >= 0):
		return
	case wanted:
		n.Spec.Taints = append(n.Spec.Taints, taint)
	default:
		n.Spec.Taints = slices.Delete(n.Spec.Taints, i, i+1)
	}
	w.put(n.Node)
}

// powerOff silences a node. Kubernetes goes on believing in it for a while, and then deletes it and its pods.
func (w *World) powerOff(n *node) {
	n.alive = false
	w.after(nodeMonitorGrace, func() {
		w.setCondition(n, corev1.ConditionUnknown)
		for _, p := range n.pods {
			if p.setCondition(corev1.PodReady, false) {
				w.put(p.Pod)
			}
		}
	})
	w.after(nodeMonitorGrace+w.takes(seconds(1, 20), n.Name), func() {
		w.nodes = without(w.nodes, n)
		w.remove(n.Node)
		w.after(podGCDelay, func() {
			for _, p := range n.pods {
				w.removePod(p)
			}
		})
	})
}
