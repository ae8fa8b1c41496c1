package awssim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// Node labels.
const (
	GroupLabel = "eks.amazonaws.com/nodegroup"
	// AMITypeLabel is the lab's own: real nodes do not tell their amiType.
	AMITypeLabel = "lab/ami-type"
	// TemplateVersionLabel is the lab's own too, on self-managed nodes.
	TemplateVersionLabel = "lab/template-version"
)

// provision takes a new group from CREATING to ACTIVE or CREATE_FAILED.
func (c *Cluster) provision(g *group) {
	g.busy.Lock()
	defer g.busy.Unlock()
	var launched []*instance
	c.aws.locked(func() {
		for c.fault(HoldCreating, g) != nil && g.Status == "CREATING" && c.aws.ctx.Err() == nil {
			c.changed.Wait()
		}
		g.started = !g.hasBadUserData()
		launched = c.reconcile(g)
	})
	c.settle(launched)
	c.aws.locked(func() {
		switch issue := g.creationIssue(); {
		case g.Status != "CREATING":
		case issue != nil:
			g.Status, g.Health.Issues = "CREATE_FAILED", []Issue{*issue}
			for _, i := range g.instances {
				i.givenUp = true
			}
		default:
			g.Status = "ACTIVE"
		}
	})
}

func (g *group) hasBadUserData() bool {
	userData := g.template.UserData
	return strings.HasPrefix(g.AMIType, "AL2") && userData != "" && !strings.Contains(userData, "multipart/mixed")
}

func (g *group) creationIssue() *Issue {
	var absent []string
	for _, i := range g.instancesWhere(func(i *instance) bool { return !i.joined }) {
		absent = append(absent, i.ID)
	}
	switch {
	case g.SelfManaged:
	case g.hasBadUserData():
		return &Issue{"Ec2LaunchTemplateInvalidConfiguration", "User data was not in the MIME multipart format.", []string{g.LaunchTemplate.ID}}
	case !g.shortSince.IsZero():
		return new(g.launchFailure())
	case len(absent) > 0:
		return &Issue{"NodeCreationFailure", "Instances failed to join the kubernetes cluster", absent}
	}
	return nil
}

// replaceNodes is EKS's in-place update, one node at a time.
func (c *Cluster) replaceNodes(g *group) {
	var old []*instance
	c.aws.locked(func() { old = g.instancesWhere((*instance).counts) })
	for _, i := range old {
		var launched []*instance
		c.aws.locked(func() {
			i.leaving = true
			launched = c.reconcile(g)
		})
		c.settle(launched)
		c.retire(g, []*instance{i})
	}
}

func (c *Cluster) beginDeletion(r *request, g *group, deletion Deletion) {
	c.deletions = append(c.deletions, deletion)
	g.Status = "DELETING"
	c.changed.Broadcast()
	r.work = func() { c.dismantle(g) }
}

func (c *Cluster) dismantle(g *group) {
	g.busy.Lock()
	defer g.busy.Unlock()
	var all []*instance
	c.aws.locked(func() {
		all = slices.Clone(g.instances)
		g.resize(Scaling{})
		c.terminate(g, all, GroupDeleted)
	})
	c.settle(all)
	c.aws.locked(func() { c.groups = slices.DeleteFunc(c.groups, func(other *group) bool { return other == g }) })
}

// relabel carries a change of the group's labels and taints to its nodes.
func (c *Cluster) relabel(g *group, before Group) {
	now := c.look(g)
	if maps.Equal(before.Labels, now.Labels) && slices.Equal(before.Taints, now.Taints) {
		return
	}
	c.each(now.Nodes, func(name string) error {
		return kube.EditNode(c.aws.ctx, c.Client, name, func(node *corev1.Node) {
			for key := range before.Labels {
				delete(node.Labels, key)
			}
			maps.Copy(node.Labels, now.Labels)
			for _, taint := range slices.Concat(before.Taints, now.Taints) {
				stale := taint.onNode()
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&stale) })
			}
			for _, taint := range now.Taints {
				node.Spec.Taints = append(node.Spec.Taints, taint.onNode())
			}
		})
	})
}

func (c *Cluster) register(node *corev1.Node) error {
	_, err := c.Client.CoreV1().Nodes().Create(c.aws.ctx, node, metav1.CreateOptions{})
	return err
}

func (c *Cluster) deleteNode(name string) error {
	return c.Client.CoreV1().Nodes().Delete(c.aws.ctx, name, metav1.DeleteOptions{})
}

// drain is as cruel as EKS: it drains all the nodes at once, and gives up when the grace has run out.
func (c *Cluster) drain(nodes []string) {
	if len(nodes) == 0 {
		return
	}
	ctx := c.aws.ctx
	c.each(nodes, func(name string) error {
		return kube.EditNode(ctx, c.Client, name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	})
	for deadline := time.Now().Add(c.DeleteGrace); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		pods := slices.DeleteFunc(c.movablePods(), func(pod corev1.Pod) bool { return !slices.Contains(nodes, pod.Spec.NodeName) })
		if len(pods) == 0 {
			break
		}
		for _, pod := range pods {
			// A refusal is tried again on the next round, until the grace runs out.
			_ = c.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
				MaxRetries(0).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}).Do(ctx)
		}
	}
}

func (c *Cluster) deletionOf(g *group) Deletion {
	deletion, pods := Deletion{At: time.Now(), Group: g.Name, Status: g.Status}, c.podsByNode()
	for _, node := range g.snapshot().Nodes {
		deletion.Pods = append(deletion.Pods, pods[node]...)
	}
	slices.Sort(deletion.Pods)
	return deletion
}

// podsByNode names the pods that a drain would move.
func (c *Cluster) podsByNode() map[string][]string {
	names := map[string][]string{}
	for _, pod := range c.movablePods() {
		names[pod.Spec.NodeName] = append(names[pod.Spec.NodeName], pod.Namespace+"/"+pod.Name)
	}
	return names
}

func (c *Cluster) movablePods() []corev1.Pod {
	list, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(c.aws.ctx, metav1.ListOptions{})
	if err != nil {
		c.check(err)
		return nil
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !kube.IsMovable(&pod) || pod.Spec.NodeName == "" })
}

func (c *Cluster) look(g *group) (s Group) {
	c.aws.locked(func() { s = g.snapshot() })
	return s
}

func (c *Cluster) each(nodes []string, do func(name string) error) {
	var workers errgroup.Group
	workers.SetLimit(16)
	for _, name := range nodes {
		workers.Go(func() error { c.check(do(name)); return nil })
	}
	c.check(workers.Wait())
}

func (c *Cluster) newGroupNode(g *group, i *instance) *corev1.Node {
	node := c.newNode(i.Instance, g.AMIType)
	maps.Copy(node.Labels, i.template.NodeLabels)
	if g.SelfManaged {
		node.Labels[TemplateVersionLabel] = i.Template.Version
	} else {
		maps.Copy(node.Labels, g.eksLabels())
	}
	for _, taint := range slices.Concat(g.Taints, i.template.NodeTaints) {
		node.Spec.Taints = append(node.Spec.Taints, taint.onNode())
	}
	if f := c.fault(StayNotReady, g); f != nil {
		f.struck = append(f.struck, node.Name)
		node.Status.Conditions[0] = kube.ReadyCondition(corev1.ConditionFalse)
	}
	if f := c.fault(LateLabel, g); f != nil && !g.SelfManaged {
		f.struck = append(f.struck, node.Name)
		delete(node.Labels, GroupLabel)
	}
	if f := c.fault(StartupTaint, g); f != nil {
		f.struck = append(f.struck, node.Name)
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: StartupTaintKey, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

func (g *group) imageID() string {
	return cmp.Or(g.template.ImageID, fmt.Sprintf("ami-%.8x0", sha256.Sum256([]byte(g.AMIType+g.ReleaseVersion))))
}

func (g *group) eksLabels() map[string]string {
	labels := map[string]string{
		GroupLabel:                          g.Name,
		"eks.amazonaws.com/capacityType":    g.CapacityType,
		"eks.amazonaws.com/nodegroup-image": g.imageID(),
	}
	maps.Copy(labels, g.Labels)
	if template := g.LaunchTemplate; template != nil {
		labels["eks.amazonaws.com/sourceLaunchTemplateId"] = template.ID
		labels["eks.amazonaws.com/sourceLaunchTemplateVersion"] = template.Version
	}
	return labels
}

func (c *Cluster) newNode(i Instance, amiType string) *corev1.Node {
	c.nodeNames++
	name := fmt.Sprintf("ip-10-0-%d-%d", c.nodeNames/250, c.nodeNames%250)
	arch, system := "amd64", "linux"
	if strings.Contains(amiType, "ARM_64") {
		arch = "arm64"
	}
	if strings.HasPrefix(amiType, "WINDOWS") {
		system = "windows"
	}
	capacity, allocatable := instanceSize(i.Type)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelArchStable: arch, corev1.LabelOSStable: system,
			corev1.LabelTopologyRegion: c.Region, corev1.LabelTopologyZone: i.Zone,
			corev1.LabelInstanceTypeStable: i.Type, AMITypeLabel: amiType,
		}},
		Spec: corev1.NodeSpec{ProviderID: "aws:///" + i.Zone + "/" + i.ID},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable,
			Conditions: []corev1.NodeCondition{kube.ReadyCondition(corev1.ConditionTrue)},
			NodeInfo:   corev1.NodeSystemInfo{Architecture: arch, OperatingSystem: system, KubeletVersion: "v" + c.version + ".0"},
		},
	}
}

// instanceSize reads a size off the type's name. Up to "large" there are 2 CPUs, and 4 for each
// "xlarge"; the system keeps 100m and 512Mi.
func instanceSize(instanceType string) (capacity, allocatable corev1.ResourceList) {
	family, size, _ := strings.Cut(instanceType, ".")
	cpus := int64(2)
	if multiple, isXLarge := strings.CutSuffix(size, "xlarge"); isXLarge {
		n, _ := strconv.ParseInt(multiple, 10, 64) // A plain "xlarge" has no number.
		cpus = 4 * max(n, 1)
	}
	gibPerCPU := cmp.Or(map[string]int64{"small": 1, "medium": 2}[size], map[byte]int64{'c': 2, 'r': 8}[(family + " ")[0]], 4)
	list := func(milliCPU, mib int64) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity(mib<<20, resource.BinarySI),
			corev1.ResourceEphemeralStorage: resource.MustParse("20Gi"),
			corev1.ResourcePods:             resource.MustParse("110"),
		}
	}
	return list(cpus*1000, cpus*gibPerCPU*1024), list(cpus*1000-100, cpus*gibPerCPU*1024-512)
}
