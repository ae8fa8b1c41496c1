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
)

// provision takes a new group from CREATING to ACTIVE or CREATE_FAILED.
func (c *Cluster) provision(g *group) {
	g.busy.Lock()
	defer g.busy.Unlock()
	var issue *Issue
	c.aws.locked(func() {
		for c.fault(HoldCreating, g) != nil && g.Status == "CREATING" && c.aws.ctx.Err() == nil {
			c.changed.Wait()
		}
		issue = c.launchIssue(g)
	})
	if issue == nil {
		c.resize(g)
	}
	c.aws.locked(func() {
		switch {
		case g.Status != "CREATING":
		case issue != nil:
			g.Status, g.Health.Issues = "CREATE_FAILED", []Issue{*issue}
		default:
			g.Status = "ACTIVE"
		}
	})
}

func (c *Cluster) launchIssue(g *group) *Issue {
	userData := g.template.UserData
	switch {
	case strings.HasPrefix(g.AMIType, "AL2") && userData != "" && !strings.Contains(userData, "multipart/mixed"):
		return &Issue{"Ec2LaunchTemplateInvalidConfiguration", "User data was not in the MIME multipart format.", []string{g.LaunchTemplate.ID}}
	case c.fault(NeverJoin, g) != nil && g.Scaling.Desired > 0:
		return &Issue{"NodeCreationFailure", "Instances failed to join the kubernetes cluster", []string{"i-00000000000000000"}}
	}
	return nil
}

// resize launches or retires nodes until the group has its desired number.
func (c *Cluster) resize(g *group) {
	s := c.look(g)
	if missing := s.Scaling.Desired - len(s.Nodes); missing >= 0 {
		c.launch(g, missing)
	} else {
		c.retire(g, s.Nodes[:-missing])
	}
}

// replaceNodes is EKS's in-place update, one node at a time.
func (c *Cluster) replaceNodes(g *group) {
	for _, node := range c.look(g).Nodes {
		c.launch(g, 1)
		c.retire(g, []string{node})
	}
}

func (c *Cluster) dismantle(g *group) {
	g.busy.Lock()
	defer g.busy.Unlock()
	c.retire(g, c.look(g).Nodes)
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

func (c *Cluster) launch(g *group, count int) {
	nodes := map[string]*corev1.Node{}
	c.aws.locked(func() {
		if g.Status == "DELETING" || c.fault(NeverJoin, g) != nil {
			return
		}
		for range count {
			node := c.newGroupNode(g)
			nodes[node.Name] = node
			g.Nodes = append(g.Nodes, node.Name)
		}
	})
	c.each(slices.Collect(maps.Keys(nodes)), func(name string) error { return c.register(nodes[name]) })
}

func (c *Cluster) register(node *corev1.Node) error {
	_, err := c.Client.CoreV1().Nodes().Create(c.aws.ctx, node, metav1.CreateOptions{})
	return err
}

// retire is as cruel as EKS: it drains all the nodes at once, then terminates them whatever is left.
func (c *Cluster) retire(g *group, nodes []string) {
	ctx := c.aws.ctx
	c.each(nodes, func(name string) error {
		return kube.EditNode(ctx, c.Client, name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
	})
	for deadline := time.Now().Add(c.DeleteGrace); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		pods, err := c.movablePods(nodes)
		c.check(err)
		if len(pods) == 0 {
			break
		}
		for _, pod := range pods {
			// A refusal is tried again on the next round, until the grace runs out.
			_ = c.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
				MaxRetries(0).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}).Do(ctx)
		}
	}
	c.each(nodes, func(name string) error { return c.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}) })
	c.aws.locked(func() {
		g.Nodes = slices.DeleteFunc(g.Nodes, func(name string) bool { return slices.Contains(nodes, name) })
	})
}

func (c *Cluster) recordDeletion(g *group) error {
	pods, err := c.movablePods(g.Nodes)
	if err != nil {
		return err
	}
	deletion := Deletion{At: time.Now(), Group: g.Name, Status: g.Status}
	for _, pod := range pods {
		deletion.Pods = append(deletion.Pods, pod.Namespace+"/"+pod.Name)
	}
	c.deletions = append(c.deletions, deletion)
	return nil
}

func (c *Cluster) movablePods(nodes []string) ([]corev1.Pod, error) {
	list, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(c.aws.ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return !kube.IsMovable(&pod) || !slices.Contains(nodes, pod.Spec.NodeName)
	}), nil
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

func (c *Cluster) newGroupNode(g *group) *corev1.Node {
	instanceType := g.template.InstanceType
	if instanceType == "" {
		instanceType = g.InstanceTypes[0]
	}
	node := c.newNode(instanceType, g.AMIType, g.Subnets[g.launched%len(g.Subnets)])
	g.launched++
	maps.Copy(node.Labels, g.Labels)
	node.Labels[GroupLabel] = g.Name
	node.Labels["eks.amazonaws.com/capacityType"] = g.CapacityType
	node.Labels["eks.amazonaws.com/nodegroup-image"] = cmp.Or(g.template.ImageID, fmt.Sprintf("ami-%.8x0", sha256.Sum256([]byte(g.AMIType+g.ReleaseVersion))))
	if template := g.LaunchTemplate; template != nil {
		node.Labels["eks.amazonaws.com/sourceLaunchTemplateId"] = template.ID
		node.Labels["eks.amazonaws.com/sourceLaunchTemplateVersion"] = template.Version
	}
	for _, taint := range g.Taints {
		node.Spec.Taints = append(node.Spec.Taints, taint.onNode())
	}
	if f := c.fault(StayNotReady, g); f != nil {
		f.struck = append(f.struck, node.Name)
		node.Status.Conditions[0] = kube.ReadyCondition(corev1.ConditionFalse)
	}
	if f := c.fault(LateLabel, g); f != nil {
		f.struck = append(f.struck, node.Name)
		delete(node.Labels, GroupLabel)
	}
	if f := c.fault(StartupTaint, g); f != nil {
		f.struck = append(f.struck, node.Name)
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: StartupTaintKey, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

// newNode puts a node in the zone of one of its subnets.
func (c *Cluster) newNode(instanceType, amiType, subnet string) *corev1.Node {
	c.instances++
	name := fmt.Sprintf("ip-10-0-%d-%d", c.instances/250, c.instances%250)
	instance := fmt.Sprintf("i-%017x", len(c.aws.instances)+1)
	c.aws.instances[[2]string{c.Name, name}] = instance
	zone := zoneOf(c.Region, subnet)
	arch, system := "amd64", "linux"
	if strings.Contains(amiType, "ARM_64") {
		arch = "arm64"
	}
	if strings.HasPrefix(amiType, "WINDOWS") {
		system = "windows"
	}
	capacity, allocatable := instanceSize(instanceType)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelArchStable: arch, corev1.LabelOSStable: system,
			corev1.LabelTopologyRegion: c.Region, corev1.LabelTopologyZone: zone,
			corev1.LabelInstanceTypeStable: instanceType, AMITypeLabel: amiType,
		}},
		Spec: corev1.NodeSpec{ProviderID: "aws:///" + zone + "/" + instance},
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
