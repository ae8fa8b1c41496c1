package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Cluster is a snapshot. It is indexed so that a decision reads only the pods
// of the nodes in turn and their siblings, however large the cluster is.
type Cluster struct {
	byName      map[string]*Node
	Nodes       []*Node            // those that exist, by name
	Groups      map[string][]*Node // the same, for each node group
	InTurn      []*Node
	Pods        map[string]*Pod
	Workloads   map[Workload]map[string]*Pod
	Controllers map[Workload]*controller
	budgets     map[string]*Budget
	budgetsAt   map[anchor]map[string]*Budget
	Claims      map[string]*corev1.PersistentVolumeClaim
	volumes     map[string]*corev1.PersistentVolume
	// LocalVolumes holds those of the volumes that only one node can reach.
	LocalVolumes map[string]*corev1.PersistentVolume
	// CordonTolerant holds the pods that a cordon does not keep away, but for those of DaemonSets.
	CordonTolerant map[string]*Pod
	// autoscalers holds the pods of the cluster autoscaler.
	autoscalers map[string]*Pod
	DaemonSets  map[Workload]*DaemonSet
	// DaemonPods counts the pods of each DaemonSet.
	DaemonPods map[Workload]int
	// ReadyPods counts the pods of each workload that say they are Ready, and are not ending.
	ReadyPods map[Workload]int
	// NodePools are Karpenter's. NodePoolsUnread is the API server's answer if it would not list them.
	NodePools       []*NodePool
	NodePoolsUnread error
	// groupOfInstance holds what AWS has said of the groups that are being rolled.
	groupOfInstance map[string]string
	// Unready holds, by namespace, the pods that are neither Ready nor finished, and perNode the per-node ones.
	Unready, perNode map[string]map[string]*Pod
	ownedBy          map[types.UID]map[string]Workload
	// ledBy goes by the owning pod's key, which outlasts a restart of that pod.
	ledBy map[string]map[string]Workload

	webhookConfigurations map[string]*webhookConfiguration
	webhooksIn            map[string][]*Webhook
	namespaceLabels       map[string]labels.Set

	quotas map[string]map[string]*quota

	// PodsSeen counts the pods that have entered the snapshot.
	PodsSeen int

	placementState
	frontState
}

// NewCluster returns an empty snapshot.
func NewCluster() *Cluster {
	return &Cluster{
		byName:          map[string]*Node{},
		Groups:          map[string][]*Node{},
		Pods:            map[string]*Pod{},
		Workloads:       map[Workload]map[string]*Pod{},
		Controllers:     map[Workload]*controller{},
		budgets:         map[string]*Budget{},
		budgetsAt:       map[anchor]map[string]*Budget{},
		Claims:          map[string]*corev1.PersistentVolumeClaim{},
		volumes:         map[string]*corev1.PersistentVolume{},
		LocalVolumes:    map[string]*corev1.PersistentVolume{},
		CordonTolerant:  map[string]*Pod{},
		autoscalers:     map[string]*Pod{},
		DaemonSets:      map[Workload]*DaemonSet{},
		DaemonPods:      map[Workload]int{},
		ReadyPods:       map[Workload]int{},
		groupOfInstance: map[string]string{},
		Unready:         map[string]map[string]*Pod{},
		perNode:         map[string]map[string]*Pod{},
		ownedBy:         map[types.UID]map[string]Workload{},
		ledBy:           map[string]map[string]Workload{},

		webhookConfigurations: map[string]*webhookConfiguration{},
		webhooksIn:            map[string][]*Webhook{},
		namespaceLabels:       map[string]labels.Set{},

		quotas:         map[string]map[string]*quota{},
		placementState: newPlacementState(),
		frontState:     newFrontState(),
	}
}

// digest cuts an API object down to what the snapshot keeps. It is idempotent.
func digest(object any) metav1.Object {
	switch o := object.(type) {
	case digested:
		return o.Object
	case *corev1.Pod:
		return NewPod(o)
	case *appsv1.Deployment:
		return deploymentController(o)
	case *appsv1.StatefulSet:
		return statefulSetController(o)
	case *appsv1.ReplicaSet:
		return digestReplicaSet(o, replicaSetController(o))
	case *appsv1.DaemonSet:
		return newDaemonSet(o)
	case *policyv1.PodDisruptionBudget:
		return newBudget(o)
	case *corev1.ResourceQuota:
		return newQuota(o)
	case *corev1.Service:
		return newService(o)
	case *networkingv1.Ingress:
		return newIngress(o)
	case *admissionv1.ValidatingWebhookConfiguration:
		return validatingConfiguration(o)
	case *admissionv1.MutatingWebhookConfiguration:
		return mutatingConfiguration(o)
	case *corev1.Namespace:
		return &namespace{metav1.ObjectMeta{Name: o.Name, Labels: o.Labels}}
	case *corev1.Node:
		node := *o
		node.ManagedFields, node.Status.Images = nil, nil
		return &node
	}
	return object.(metav1.Object)
}

// Put adds or updates an API object. changed is when that happened, or zero if
// the object was already there when we first looked.
func (c *Cluster) Put(object any, changed time.Time) {
	switch o := digest(object).(type) {
	case *Pod:
		c.putPod(o, changed)
	case *corev1.Node:
		c.setNode(c.node(o.Name), o, factsOf(o))
	case *controller:
		c.putController(o)
	case *quota:
		index(c.quotas, o.Namespace)[o.Name] = o
	case *DaemonSet:
		c.DaemonSets[o.workload()] = o
	case *Budget:
		c.removeBudget(Key(o))
		c.budgets[Key(o)], index(c.budgetsAt, o.anchor)[o.Name] = o, o
		c.reviewPerNodePods(o)
	case *webhookConfiguration:
		c.webhookConfigurations[o.key()] = o
		c.indexWebhooks()
	case *namespace:
		c.namespaceLabels[o.Name] = o.Labels
	case *service:
		c.putService(o)
	case *ingress:
		c.putIngress(o)
	case *corev1.PersistentVolumeClaim:
		c.Claims[Key(o)] = o
	case *corev1.PersistentVolume:
		c.putVolume(o)
	case *storagev1.VolumeAttachment:
		if volume := o.Spec.Source.PersistentVolumeName; volume != nil {
			c.node(o.Spec.NodeName).Attached[o.Name] = *volume
		}
	default:
		c.putForPlacement(o)
	}
}

// Remove takes an API object out.
func (c *Cluster) Remove(object any) {
	switch o := digest(object).(type) {
	case *Pod:
		c.removePod(Key(o))
	case *corev1.Node:
		c.setNode(c.node(o.Name), nil, nodeFacts{})
	case *controller:
		c.removeController(o.workload())
	case *quota:
		delete(c.quotas[o.Namespace], o.Name)
	case *DaemonSet:
		delete(c.DaemonSets, o.workload())
	case *Budget:
		c.removeBudget(Key(o))
	case *webhookConfiguration:
		delete(c.webhookConfigurations, o.key())
		c.indexWebhooks()
	case *namespace:
		delete(c.namespaceLabels, o.Name)
	case *service:
		c.removeService(o)
	case *ingress:
		c.removeIngress(o)
	case *corev1.PersistentVolumeClaim:
		delete(c.Claims, Key(o))
	case *corev1.PersistentVolume:
		delete(c.volumes, o.Name)
		delete(c.LocalVolumes, o.Name)
	case *storagev1.VolumeAttachment:
		delete(c.node(o.Spec.NodeName).Attached, o.Name)
	default:
		c.removeForPlacement(o)
	}
}

func (c *Cluster) putPod(p *Pod, changed time.Time) {
	old := c.removePod(Key(p))
	same := old != nil && old.UID == p.UID
	if same {
		p.Seen = old.Seen
	} else {
		c.PodsSeen++
		p.Seen = c.PodsSeen
	}
	if same && old.ready {
		p.ReadySince = old.ReadySince
	} else if !changed.IsZero() {
		p.ReadySince = changed
	}
	if p.PerNode {
		index(c.perNode, p.Namespace)[p.Name], p.stays = p, len(c.BudgetsCovering(p)) == 0
	}
	if !p.ready && !p.Finished() {
		index(c.Unready, p.Namespace)[p.Name] = p
	}
	if p.Workload.Kind == KindDaemonSet {
		c.DaemonPods[p.Workload]++
	}
	if p.ToleratesCordon && p.Workload.Kind != KindDaemonSet {
		c.CordonTolerant[Key(p)] = p
	}
	if p.autoscaler {
		c.autoscalers[Key(p)] = p
	}
	sharePlacement(p, c.Workloads[p.Workload])
	c.Scheduled.Add(p)
	c.Pods[Key(p)] = p
	index(c.Workloads, p.Workload)[p.Name] = p
	p.Node = c.node(p.NodeName)
	p.Node.Pods[Key(p)] = p
	p.Node.count(p, +1)
	c.countReady(p, +1)
}

func (c *Cluster) countReady(p *Pod, sign int) {
	if !p.ready || p.Terminating() || p.Finished() {
		return
	}
	if c.ReadyPods[p.Workload] += sign; c.ReadyPods[p.Workload] == 0 {
		delete(c.ReadyPods, p.Workload)
	}
}

func (c *Cluster) removePod(key string) *Pod {
	p := c.Pods[key]
	if p == nil {
		return nil
	}
	if p.Workload.Kind == KindDaemonSet {
		c.DaemonPods[p.Workload]--
	}
	c.Scheduled.Remove(p)
	delete(c.Pods, key)
	delete(c.autoscalers, key)
	delete(c.CordonTolerant, key)
	delete(c.perNode[p.Namespace], p.Name)
	delete(c.Unready[p.Namespace], p.Name)
	delete(c.Workloads[p.Workload], p.Name)
	if len(c.Workloads[p.Workload]) == 0 {
		delete(c.Workloads, p.Workload)
	}
	delete(p.Node.Pods, key)
	p.Node.count(p, -1)
	c.countReady(p, -1)
	return p
}

func (c *Cluster) removeBudget(key string) {
	if b := c.budgets[key]; b != nil {
		delete(c.budgets, key)
		delete(c.budgetsAt[b.anchor], b.Name)
		c.reviewPerNodePods(b)
	}
}

// Assign tells the snapshot whose instances are whose. See GroupOf.
func (c *Cluster) Assign(groups ...Group) {
	for _, g := range groups {
		for _, instance := range g.Instances {
			c.groupOfInstance[instance] = g.Name
		}
	}
	for _, n := range c.Nodes {
		if group := c.groupOfInstance[n.Instance]; group != "" && group != n.Group {
			c.setNode(n, n.Object, n.nodeFacts)
		}
	}
}

// setNode keeps the lists of nodes in step. object is nil for a node that is gone.
func (c *Cluster) setNode(n *Node, object *corev1.Node, facts nodeFacts) {
	if !n.Cordoned {
		n.CordonedAt = c.PodsSeen
	}
	facts.Group = cmp.Or(c.groupOfInstance[facts.Instance], facts.Group)
	if n.Group != facts.Group {
		c.Groups[n.Group] = listed(c.Groups[n.Group], n, false)
	}
	n.Object, n.nodeFacts = object, facts
	c.Nodes = listed(c.Nodes, n, object != nil)
	c.Groups[n.Group] = listed(c.Groups[n.Group], n, object != nil)
	c.InTurn = listed(c.InTurn, n, n.InTurn())
}

// listed puts a node in or out of a list that is sorted by name.
func listed(nodes []*Node, n *Node, wanted bool) []*Node {
	i, found := slices.BinarySearchFunc(nodes, n.Name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
	switch {
	case wanted && !found:
		return slices.Insert(nodes, i, n)
	case found && !wanted:
		return slices.Delete(nodes, i, i+1)
	}
	return nodes
}

// NodesOf returns the groups' nodes, the newest group's first. The caller must not change the slice.
func (c *Cluster) NodesOf(groups ...Group) (nodes []*Node) {
	if len(groups) == 1 {
		return c.Groups[groups[0].Name]
	}
	for _, g := range slices.Backward(groups) {
		nodes = append(nodes, c.Groups[g.Name]...)
	}
	return nodes
}

// node returns the entry for a name. The entry for "" holds the unscheduled pods.
func (c *Cluster) node(name string) *Node {
	if c.byName[name] == nil {
		c.byName[name] = newNode(name)
	}
	return c.byName[name]
}

func newNode(name string) *Node {
	return &Node{Name: name, Pods: map[string]*Pod{}, Used: Resources{}, Daemons: Resources{}, DaemonSets: map[Workload]daemonCount{}, Attached: map[string]string{}}
}

// BudgetsOf returns the budgets that the Eviction API would consult, by name.
func (c *Cluster) BudgetsOf(p *Pod) []*Budget {
	if p.phase == corev1.PodPending {
		return nil
	}
	return c.BudgetsCovering(p)
}

// BudgetsCovering returns the budgets that select a pod, by name.
func (c *Cluster) BudgetsCovering(p *Pod) (budgets []*Budget) {
	collect := func(at anchor) {
		for _, b := range c.budgetsAt[at] {
			if b.Covers(p) {
				budgets = append(budgets, b)
			}
		}
	}
	collect(anchor{namespace: p.Namespace})
	for label, value := range p.Labels {
		collect(anchor{p.Namespace, label, value})
	}
	slices.SortFunc(budgets, func(a, b *Budget) int { return strings.Compare(a.Name, b.Name) })
	return budgets
}

// Images returns the container images of one of a DaemonSet's pods.
func (c *Cluster) Images(namespace, daemonSet string) []string {
	if pods := ByName(c.Workloads[Workload{KindDaemonSet, namespace, daemonSet}]); len(pods) > 0 {
		return pods[0].images
	}
	return nil
}

// ByName lists pods in order.
func ByName(pods map[string]*Pod) []*Pod { return slices.SortedFunc(maps.Values(pods), CompareNames) }

// CompareNames orders pods by namespace and name.
func CompareNames(a, b *Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// Key is namespace/name.
func Key(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion()}
}

func index[K comparable, V any](outer map[K]map[string]V, k K) map[string]V {
	if outer[k] == nil {
		outer[k] = map[string]V{}
	}
	return outer[k]
}
