package drain

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Cluster is a snapshot. It is indexed so that a decision reads only the pods
// of the nodes in turn and their siblings, however large the cluster is.
type Cluster struct {
	nodes       map[string]*Node
	sorted      []*Node            // those that exist, by name
	groups      map[string][]*Node // the same, for each node group
	inTurn      []*Node
	pods        map[string]*Pod
	workloads   map[Workload]map[string]*Pod
	controllers map[Workload]*controller
	budgets     map[string]*budget
	budgetsAt   map[anchor]map[string]*budget
	claims      map[string]*corev1.PersistentVolumeClaim
	volumes     map[string]*corev1.PersistentVolume
	// localServices holds, by namespace, the Services with externalTrafficPolicy: Local.
	localServices map[string]map[string]*service
	loadBalancers map[string]bool
	daemonSets    map[Workload]*daemonSet
	// groupOfInstance holds what AWS has said of the groups that are being rolled.
	groupOfInstance map[string]string
	podsSeen        int
}

// NewCluster returns an empty snapshot.
func NewCluster() *Cluster {
	return &Cluster{
		nodes:           map[string]*Node{},
		groups:          map[string][]*Node{},
		pods:            map[string]*Pod{},
		workloads:       map[Workload]map[string]*Pod{},
		controllers:     map[Workload]*controller{},
		budgets:         map[string]*budget{},
		budgetsAt:       map[anchor]map[string]*budget{},
		claims:          map[string]*corev1.PersistentVolumeClaim{},
		volumes:         map[string]*corev1.PersistentVolume{},
		localServices:   map[string]map[string]*service{},
		loadBalancers:   map[string]bool{},
		daemonSets:      map[Workload]*daemonSet{},
		groupOfInstance: map[string]string{},
	}
}

// digest cuts an API object down to what the snapshot keeps. It is idempotent.
func digest(object any) metav1.Object {
	switch o := object.(type) {
	case digested:
		return o.Object
	case *corev1.Pod:
		return newPod(o)
	case *appsv1.Deployment:
		return deploymentController(o)
	case *appsv1.StatefulSet:
		return statefulSetController(o)
	case *appsv1.ReplicaSet:
		return newController(o, kindReplicaSet, o.Spec.Replicas, &o.Spec.Template)
	case *appsv1.DaemonSet:
		return newDaemonSet(o)
	case *policyv1.PodDisruptionBudget:
		return newBudget(o)
	case *corev1.Service:
		return newService(o)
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
		c.controllers[o.workload()] = o
	case *daemonSet:
		c.daemonSets[o.workload()] = o
	case *budget:
		c.removeBudget(key(o))
		c.budgets[key(o)], index(c.budgetsAt, o.anchor)[o.Name] = o, o
	case *service:
		if delete(c.localServices[o.Namespace], o.Name); o.local != nil {
			index(c.localServices, o.Namespace)[o.Name] = o
		}
		if delete(c.loadBalancers, key(o)); o.loadBalancer {
			c.loadBalancers[key(o)] = true
		}
	case *corev1.PersistentVolumeClaim:
		c.claims[key(o)] = o
	case *corev1.PersistentVolume:
		c.volumes[o.Name] = o
	case *storagev1.VolumeAttachment:
		if volume := o.Spec.Source.PersistentVolumeName; volume != nil {
			c.node(o.Spec.NodeName).attached[o.Name] = *volume
		}
	}
}

// Remove takes an API object out.
func (c *Cluster) Remove(object any) {
	switch o := digest(object).(type) {
	case *Pod:
		c.removePod(key(o))
	case *corev1.Node:
		c.setNode(c.node(o.Name), nil, nodeFacts{})
	case *controller:
		delete(c.controllers, o.workload())
	case *daemonSet:
		delete(c.daemonSets, o.workload())
	case *budget:
		c.removeBudget(key(o))
	case *service:
		delete(c.localServices[o.Namespace], o.Name)
		delete(c.loadBalancers, key(o))
	case *corev1.PersistentVolumeClaim:
		delete(c.claims, key(o))
	case *corev1.PersistentVolume:
		delete(c.volumes, o.Name)
	case *storagev1.VolumeAttachment:
		delete(c.node(o.Spec.NodeName).attached, o.Name)
	}
}

func (c *Cluster) putPod(p *Pod, changed time.Time) {
	old := c.removePod(key(p))
	same := old != nil && old.UID == p.UID
	if same {
		p.seen = old.seen
	} else {
		c.podsSeen++
		p.seen = c.podsSeen
	}
	if same && old.ready {
		p.readySince = old.readySince
	} else if !changed.IsZero() {
		p.readySince = changed
	}
	c.pods[key(p)] = p
	index(c.workloads, p.workload)[p.Name] = p
	p.host = c.node(p.node)
	p.host.pods[key(p)] = p
	p.host.count(p, +1)
}

func (c *Cluster) removePod(key string) *Pod {
	p := c.pods[key]
	if p == nil {
		return nil
	}
	delete(c.pods, key)
	if delete(c.workloads[p.workload], p.Name); len(c.workloads[p.workload]) == 0 {
		delete(c.workloads, p.workload)
	}
	delete(p.host.pods, key)
	p.host.count(p, -1)
	return p
}

func (c *Cluster) removeBudget(key string) {
	if b := c.budgets[key]; b != nil {
		delete(c.budgets, key)
		delete(c.budgetsAt[b.anchor], b.Name)
	}
}

// Assign tells the snapshot whose instances are whose. See GroupOf.
func (c *Cluster) Assign(groups Groups) {
	for _, g := range groups.all() {
		for _, instance := range g.Instances {
			c.groupOfInstance[instance] = g.Name
		}
	}
	for _, n := range c.sorted {
		if group := c.groupOfInstance[n.instance]; group != "" && group != n.group {
			c.setNode(n, n.object, n.nodeFacts)
		}
	}
}

// setNode keeps the lists of nodes in step. object is nil for a node that is gone.
func (c *Cluster) setNode(n *Node, object *corev1.Node, facts nodeFacts) {
	if !n.cordoned {
		n.cordonedAt = c.podsSeen
	}
	if facts.group = cmp.Or(c.groupOfInstance[facts.instance], facts.group); n.group != facts.group {
		c.groups[n.group] = listed(c.groups[n.group], n, false)
	}
	n.object, n.nodeFacts = object, facts
	c.sorted = listed(c.sorted, n, object != nil)
	c.groups[n.group] = listed(c.groups[n.group], n, object != nil)
	c.inTurn = listed(c.inTurn, n, n.inTurn())
}

// listed puts a node in or out of a list that is sorted by name.
func listed(nodes []*Node, n *Node, wanted bool) []*Node {
	i, found := slices.BinarySearchFunc(nodes, n.name, func(n *Node, name string) int { return strings.Compare(n.name, name) })
	switch {
	case wanted && !found:
		return slices.Insert(nodes, i, n)
	case found && !wanted:
		return slices.Delete(nodes, i, i+1)
	}
	return nodes
}

// nodesOf returns the groups' nodes, the newest group's first. The caller must not change the slice.
func (c *Cluster) nodesOf(groups ...Group) (nodes []*Node) {
	if len(groups) == 1 {
		return c.groups[groups[0].Name]
	}
	for _, g := range slices.Backward(groups) {
		nodes = append(nodes, c.groups[g.Name]...)
	}
	return nodes
}

// node returns the entry for a name. The entry for "" holds the unscheduled pods.
func (c *Cluster) node(name string) *Node {
	if c.nodes[name] == nil {
		c.nodes[name] = newNode(name)
	}
	return c.nodes[name]
}

func newNode(name string) *Node {
	return &Node{name: name, pods: map[string]*Pod{}, used: resources{}, daemons: resources{}, daemonSets: map[Workload]daemonCount{}, attached: map[string]string{}}
}

// budgetsOf returns the budgets that the Eviction API would consult, by name.
func (c *Cluster) budgetsOf(p *Pod) []*budget {
	if p.phase == corev1.PodPending {
		return nil
	}
	return c.budgetsCovering(p)
}

func (c *Cluster) budgetsCovering(p *Pod) (budgets []*budget) {
	collect := func(at anchor) {
		for _, b := range c.budgetsAt[at] {
			if b.selector.Matches(labels.Set(p.Labels)) {
				budgets = append(budgets, b)
			}
		}
	}
	collect(anchor{namespace: p.Namespace})
	for label, value := range p.Labels {
		collect(anchor{p.Namespace, label, value})
	}
	slices.SortFunc(budgets, func(a, b *budget) int { return strings.Compare(a.Name, b.Name) })
	return budgets
}

// volumesOf returns the bound persistent volumes that a pod takes with it.
func (c *Cluster) volumesOf(p *Pod) (volumes []*corev1.PersistentVolume) {
	for _, name := range p.claims {
		if claim := c.claims[name]; claim != nil && c.volumes[claim.Spec.VolumeName] != nil {
			volumes = append(volumes, c.volumes[claim.Spec.VolumeName])
		}
	}
	return volumes
}

// localVolume returns a volume whose affinity names the pod's own node, under whatever label.
func (c *Cluster) localVolume(p *Pod) *corev1.PersistentVolume {
	namesHost := func(e corev1.NodeSelectorRequirement) bool {
		return e.Operator == corev1.NodeSelectorOpIn && (e.Key == corev1.LabelHostname || slices.Contains(e.Values, p.node))
	}
	for _, volume := range c.volumesOf(p) {
		if a := volume.Spec.NodeAffinity; a != nil && a.Required != nil &&
			slices.ContainsFunc(a.Required.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool { return slices.ContainsFunc(t.MatchExpressions, namesHost) }) {
			return volume
		}
	}
	return nil
}

// Images returns the container images of one of a DaemonSet's pods.
func (c *Cluster) Images(namespace, daemonSet string) []string {
	if pods := byName(c.workloads[Workload{kindDaemonSet, namespace, daemonSet}]); len(pods) > 0 {
		return pods[0].images
	}
	return nil
}

func byName(pods map[string]*Pod) []*Pod { return slices.SortedFunc(maps.Values(pods), compareNames) }

func compareNames(a, b *Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

func key(o metav1.Object) string { return o.GetNamespace() + "/" + o.GetName() }

func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion()}
}

func index[K comparable, V any](outer map[K]map[string]V, k K) map[string]V {
	if outer[k] == nil {
		outer[k] = map[string]V{}
	}
	return outer[k]
}
