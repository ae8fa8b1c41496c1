package drain

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a toy cluster with the groups "old" and "new". Its changes reach the
// snapshot through a queue for each kind, as they do through watches.
type world struct {
	now     time.Time
	nodes   map[string]*corev1.Node
	pods    map[string]*corev1.Pod
	apps    map[string]*app
	version int
	queues  map[string][]func(*snapshot.Cluster)
	// outage is the answer to every move, if set.
	outage error

	cluster *snapshot.Cluster
	memory  *Memory
	roll    Roll
}

// app is a controller, and its budget if it has one.
type app struct {
	name, kind   string
	replicas     int
	step         int
	maxSurge     int
	minAvailable *int
	parallel     bool
	nodeName     string
	minReady     time.Duration
	// hasPrimary has an operator keep one pod under a budget of zero, and only the others under minAvailable.
	hasPrimary bool
	edits      []podEdit
}

type podEdit func(*corev1.Pod)

func newWorld(oldNodes, newNodes int) *world {
	w := &world{
		now: epoch, nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}, apps: map[string]*app{},
		queues: map[string][]func(*snapshot.Cluster){}, cluster: snapshot.NewCluster(), memory: NewMemory(),
		roll: Roll{Groups: Groups{Old: named("old"), New: &Successor{Group: snapshot.Group{Name: "new", Desired: newNodes}, Max: newNodes}}, Options: Options{StallTimeout: time.Hour, NoSurge: true}, Ledger: &Ledger{}},
	}
	for group, count := range map[string]int{"old": oldNodes, "new": newNodes} {
		for i := range count {
			w.addNode(fmt.Sprint(group, "-", i), group)
		}
	}
	return w
}

func named(names ...string) (groups []snapshot.Group) {
	for _, name := range names {
		groups = append(groups, snapshot.Group{Name: name})
	}
	return groups
}

type object interface {
	runtime.Object
	metav1.Object
}

func (w *world) publish(o object) {
	w.version++
	o.SetResourceVersion(strconv.Itoa(w.version))
	kind, copied, at := fmt.Sprintf("%T", o), o.DeepCopyObject(), w.now
	w.queues[kind] = append(w.queues[kind], func(c *snapshot.Cluster) { c.Put(copied, at) })
}

func (w *world) deliver(kind string) {
	w.queues[kind][0](w.cluster)
	w.queues[kind] = w.queues[kind][1:]
	if len(w.queues[kind]) == 0 {
		delete(w.queues, kind)
	}
}

func (w *world) sync() {
	for _, kind := range slices.Sorted(maps.Keys(w.queues)) {
		for w.queues[kind] != nil {
			w.deliver(kind)
		}
	}
}

func (w *world) addNode(name, group string) {
	w.nodes[name] = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{snapshot.GroupLabel: group}, Annotations: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///a/i-" + name},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("110")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	w.publish(w.nodes[name])
}

func (w *world) editNode(name string, edit func(*corev1.Node)) {
	edit(w.nodes[name])
	w.publish(w.nodes[name])
}

func (w *world) editPod(name string, edit podEdit) {
	edit(w.pods[name])
	w.publish(w.pods[name])
	w.publishBudget(w.apps[w.pods[name].Labels["app"]])
}

// add starts an app with one Ready pod on each of the nodes named. Its pods are name-0, name-1 and so on.
func (w *world) add(a app, nodes ...string) {
	a.replicas, a.step = len(nodes), max(1, a.step)
	w.apps[a.name] = &a
	w.publishController(&a)
	for _, node := range nodes {
		w.editPod(w.spawn(&a), func(p *corev1.Pod) {
			p.Spec.NodeName = node
			p.CreationTimestamp.Time = epoch.Add(-time.Hour)
			ready(p)
		})
	}
	if a.hasPrimary {
		w.editPod(a.name+"-0", role("primary"))
	}
}

func role(name string) podEdit { return func(p *corev1.Pod) { p.Labels["role"] = name } }

func isPrimary(p *corev1.Pod) bool { return p.Labels["role"] == "primary" }

// handOver promotes a replica once all of them are Ready on nodes that are not cordoned.
func (w *world) handOver(a *app) {
	var primary, replica string
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		switch p := w.pods[name]; {
		case p.Labels["app"] != a.name:
		case isPrimary(p):
			primary = name
		case len(p.Status.Conditions) == 0 || w.nodes[p.Spec.NodeName].Spec.Unschedulable:
			return
		default:
			replica = name
		}
	}
	if primary != "" && replica != "" && w.serving(a) == a.replicas && w.nodes[w.pods[primary].Spec.NodeName].Spec.Unschedulable {
		w.editPod(replica, role("primary"))
		w.editPod(primary, role("replica"))
	}
}

func (w *world) publishController(a *app) {
	meta, replicas := metav1.ObjectMeta{Namespace: "shop", Name: a.name}, new(int32(a.replicas))
	switch a.kind {
	case snapshot.KindDeployment:
		update := &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt(a.step)), MaxSurge: new(intstr.FromInt(max(1, a.maxSurge)))}
		w.publish(&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			MinReadySeconds: int32(a.minReady.Seconds()),
			Replicas:        replicas, Strategy: appsv1.DeploymentStrategy{RollingUpdate: update}, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{NodeName: a.nodeName}},
		}})
	case snapshot.KindStatefulSet:
		policy := map[bool]appsv1.PodManagementPolicyType{false: appsv1.OrderedReadyPodManagement, true: appsv1.ParallelPodManagement}[a.parallel]
		w.publish(&appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: replicas, PodManagementPolicy: policy, MinReadySeconds: int32(a.minReady.Seconds())}})
	}
}

// spawn makes a pending pod under the lowest free name, so names return as a StatefulSet's do.
func (w *world) spawn(a *app) string {
	name := a.name + "-0"
	for i := 1; w.pods[name] != nil; i++ {
		name = fmt.Sprint(a.name, "-", i)
	}
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(fmt.Sprint("uid-", w.version)), CreationTimestamp: metav1.NewTime(w.now),
			Labels: map[string]string{"app": a.name}, Annotations: map[string]string{},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, StartTime: &metav1.Time{Time: w.now}},
	}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: a.kind, Name: a.name, Controller: new(true)}
	if a.kind == snapshot.KindDeployment {
		owner.Kind, owner.Name, p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = snapshot.KindReplicaSet, a.name+"-5d4f", "5d4f"
	}
	if a.hasPrimary {
		p.Labels["role"] = "replica"
	}
	if a.kind != snapshot.KindPod {
		p.OwnerReferences = []metav1.OwnerReference{owner}
	}
	for _, edit := range a.edits {
		edit(p)
	}
	w.pods[name] = p
	w.publish(p)
	return name
}

func (w *world) remove(name string) {
	p := w.pods[name]
	delete(w.pods, name)
	w.queues["*v1.Pod"] = append(w.queues["*v1.Pod"], func(c *snapshot.Cluster) { c.Remove(p) })
}

func ready(p *corev1.Pod) {
	p.Status.Phase, p.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func unready(p *corev1.Pod) { p.Status.Conditions = nil }

func cpu(amount string) podEdit {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(amount)}
	}
}

func (w *world) serving(a *app) (n int) {
	for _, p := range w.pods {
		if p.Labels["app"] == a.name && len(p.Status.Conditions) > 0 && p.DeletionTimestamp == nil {
			n++
		}
	}
	return n
}

// publishBudget counts a primary towards minAvailable, although it has a budget of its own.
func (w *world) publishBudget(a *app) {
	selector, primaries := map[string]string{"app": a.name}, 0
	if a.hasPrimary {
		w.publish(budgetOf(a.name+"-primary", map[string]string{"app": a.name, "role": "primary"}, 1, 1, 1))
		selector["role"], primaries = "replica", 1
	}
	if a.minAvailable != nil {
		w.publish(budgetOf(a.name, selector, *a.minAvailable-primaries, w.serving(a)-primaries, a.replicas-primaries))
	}
}

func budgetOf(name string, selector map[string]string, needed, healthy, expected int) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: selector}},
		Status: policyv1.PodDisruptionBudgetStatus{
			DisruptionsAllowed: int32(max(0, healthy-needed)), DesiredHealthy: int32(needed), CurrentHealthy: int32(healthy), ExpectedPods: int32(expected),
		},
	}
}

func (w *world) applyMark(mark Mark) {
	if w.nodes[mark.Node] == nil {
		return
	}
	w.editNode(mark.Node, func(n *corev1.Node) {
		if mark.Cordon != "" {
			n.Spec.Unschedulable, n.Annotations[snapshot.LeavingAnnotation] = true, mark.Cordon
		}
		if mark.LiftTaint != nil {
			n.Spec.Taints, n.Annotations[snapshot.TaintLiftedAnnotation] = slices.Delete(n.Spec.Taints, *mark.LiftTaint, *mark.LiftTaint+1), "true"
		}
		if mark.DisableScaleDown {
			n.Annotations[snapshot.ScaleDownAnnotation] = "true"
		}
		if mark.Best != nil {
			targets, _ := json.Marshal(mark.Best)
			n.Annotations[snapshot.BestAnnotation] = string(targets)
		}
		if mark.Waits != nil {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: snapshot.WaitingTaint, Effect: corev1.TaintEffectPreferNoSchedule})
		}
		if mark.Hostname != nil {
			n.Annotations[snapshot.HostnameAnnotation] = *mark.Hostname
			delete(n.Labels, corev1.LabelHostname)
		}
		if mark.Turn != nil {
			turn, _ := json.Marshal(mark.Turn)
			n.Annotations[snapshot.TurnAnnotation] = string(turn)
		}
		if mark.Exclusion != nil {
			exclusion, _ := json.Marshal(mark.Exclusion.Exclusion)
			n.Annotations[snapshot.ExclusionAnnotation], n.Labels[corev1.LabelNodeExcludeBalancers] = string(exclusion), "true"
		}
	})
}

// applyMove answers as the API server would.
func (w *world) applyMove(move Move) error {
	p := w.pods[move.Pod.Name]
	if w.outage != nil || p == nil || p.UID != move.Pod.UID || p.DeletionTimestamp != nil {
		return w.outage
	}
	a := w.apps[p.Labels["app"]]
	if move.How == Evict && (isPrimary(p) || a.minAvailable != nil && p.Status.Phase != corev1.PodPending && !w.budgetAllows(a, p)) {
		err := apierrors.NewTooManyRequests("budget", 0)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
		return err
	}
	w.editPod(p.Name, func(p *corev1.Pod) {
		if move.How == Surge {
			p.OwnerReferences, p.Annotations[snapshot.SurgedAnnotation] = nil, a.name+"-5d4f"
			delete(p.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		} else {
			p.DeletionTimestamp = &metav1.Time{Time: w.now}
		}
	})
	return nil
}

// budgetAllows lets an unready pod go free, but only from a budget that needs a healthy one.
func (w *world) budgetAllows(a *app, p *corev1.Pod) bool {
	spare := w.serving(a) - *a.minAvailable
	return spare > 0 || spare == 0 && *a.minAvailable > 0 && len(p.Status.Conditions) == 0
}

// run decides and acts, with nothing else happening, until there is no more to do.
// It returns the last plan, and the moves made.
func (w *world) run() (plan Plan, moves []string) {
	w.sync()
	w.cluster.Assign(w.roll.All()...)
	w.memory.Begin(w.cluster, w.roll, w.now)
	w.memory.drains-- // the story goes on with the same memory
	for {
		plan = Decide(w.cluster, w.memory, w.roll, w.now)
		w.memory.Sent(w.cluster, plan, w.now)
		w.roll.Ledger.Record(w.cluster, plan)
		if len(plan.Marks)+len(plan.Moves)+len(plan.chosen)+len(plan.lapsed) == 0 {
			return plan, moves
		}
		for _, mark := range plan.Marks {
			w.applyMark(mark)
			w.memory.Marked(mark, nil, w.now)
		}
		for _, move := range plan.Moves {
			err := w.applyMove(move)
			w.memory.Moved(move, err, w.now)
			verb := map[How]string{Evict: "evict", Surge: "surge", Delete: "delete"}[move.How]
			if err != nil {
				verb = "probe"
			}
			moves = append(moves, verb+" "+move.Pod.Name)
		}
		w.sync()
	}
}

func (w *world) stall(plan Plan) (goesOn bool) { return w.memory.SetAside(w.roll, plan, w.now) }

// replace ends a terminating pod, and has its replacement start on the first new node.
func (w *world) replace(name string, then ...podEdit) {
	a := w.apps[w.pods[name].Labels["app"]]
	w.remove(name)
	w.editPod(w.spawn(a), func(p *corev1.Pod) {
		p.Spec.NodeName, p.Status.Phase = "new-0", corev1.PodRunning
		for _, edit := range then {
			edit(p)
		}
	})
}

func (p Plan) paused() bool { return p.Stop() != nil && p.Stop().Outcome() == report.Paused }

func (p Plan) unhealthy() string {
	h, _ := p.Barriers.Find(func(h report.Barrier) bool { return h.Cause == report.UnhealthyGroup })
	return h.Reason
}

func (p Plan) harm() string {
	if stop := p.Stop(); stop != nil && stop.Harmful {
		return strings.TrimPrefix(stop.Why, "stopped: ")
	}
	return ""
}

func (w *world) removeNode(n *corev1.Node) {
	delete(w.nodes, n.Name)
	w.queues["*v1.Node"] = append(w.queues["*v1.Node"], func(c *snapshot.Cluster) { c.Remove(n) })
}

// surgeAll is drain.surge: true. A world starts with false, which is the plainest way for a pod to move.
func (w *world) surgeAll() { w.roll.Surge, w.roll.NoSurge = true, false }

// runAutoscaler puts one on a node that takes no other pod.
func (w *world) runAutoscaler() {
	w.addNode("system-0", "system")
	w.editNode("system-0", func(n *corev1.Node) { n.Spec.Unschedulable = true })
	w.add(web.named("scaler").with(func(p *corev1.Pod) { p.Spec.Containers[0].Image = "autoscaling/cluster-autoscaler:v1.32.0" }), "system-0")
}
