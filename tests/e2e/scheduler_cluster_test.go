package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

const (
	csiDriver  = "disk.lab"
	csiVolumes = 8
)

func (d *differential) addNamespacesAndVolumes() {
	ctx, core := d.t.Context(), d.client.CoreV1()
	for name, team := range map[string]string{"shop": "red", "ml": "blue"} {
		d.keep(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": team}}}, metav1.CreateOptions{}))
	}
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	for i := range csiVolumes {
		name := fmt.Sprint("disk-", i)
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name}},
		}}
		if i < 2 {
			volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term(corev1.LabelTopologyZone, "a", "b")}}}
		}
		d.keep(core.PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{}))
		d.keep(core.PersistentVolumeClaims("shop").Create(ctx, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		}, metav1.CreateOptions{}))
	}
	require.Eventually(d.t, func() bool {
		claims, err := core.PersistentVolumeClaims("shop").List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool { return c.Status.Phase != corev1.ClaimBound })
	}, 3*time.Minute, 100*time.Millisecond, "the claims to be bound")
}

// randomCluster is a few nodes, of which the old ones are cordoned, and the pods on them.
type randomCluster struct {
	*differential
	*rand.Rand
	name       string
	nodes, old []string
	pods       int
}

func oneOf[T any](c *randomCluster, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *randomCluster) oneIn(n int) bool { return c.IntN(n) == 0 }

func (d *differential) randomCluster(seed uint64) *randomCluster {
	c := &randomCluster{differential: d, Rand: rand.New(rand.NewPCG(seed, 0)), name: fmt.Sprint("seed", seed)}
	oldNodes, newNodes := 1+c.IntN(3), 1+c.IntN(4)
	for i := range oldNodes + newNodes {
		c.addNode(fmt.Sprint(c.name, "-node", i), i < oldNodes)
	}
	for range len(c.nodes) * (1 + c.IntN(3)) {
		p, terminating := c.randomPod(), c.oneIn(6)
		p.Spec.NodeName = oneOf(c, c.nodes...)
		if terminating {
			delete(p.Labels, "tier") // the check does not count on such a partner, on purpose, and the scheduler does
		}
		c.create(p)
		if pods := c.client.CoreV1().Pods(p.Namespace); terminating { // for good, with no kubelet
			require.NoError(c.t, pods.Delete(c.t.Context(), p.Name, metav1.DeleteOptions{}))
			c.keep(pods.Get(c.t.Context(), p.Name, metav1.GetOptions{}))
		}
	}
	return c
}

func (c *randomCluster) addNode(name string, old bool) {
	ctx := c.t.Context()
	labels := map[string]string{corev1.LabelHostname: name, "pool": oneOf(c, "blue", "blue", "green")}
	if !c.oneIn(10) {
		labels[corev1.LabelTopologyZone] = oneOf(c, "a", "b", "c")
	}
	room := corev1.ResourceList{"cpu": resource.MustParse(oneOf(c, "4", "8")), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("30")}
	c.keep(c.client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{kube.ReadyCondition(corev1.ConditionTrue)}},
	}, metav1.CreateOptions{}))
	var taints []corev1.Taint // in place of the one that admission gives a new node
	c.nodes = append(c.nodes, name)
	if old {
		c.old, taints = append(c.old, name), []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	} else if c.oneIn(6) {
		taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	}
	c.editNode(name, func(n *corev1.Node) { n.Spec.Unschedulable, n.Spec.Taints = old, taints })

	driver := storagev1.CSINodeDriver{Name: csiDriver, NodeID: name}
	if !c.oneIn(6) {
		driver.Allocatable = &storagev1.VolumeNodeResources{Count: new(int32(1 + c.IntN(3)))}
	}
	c.keep(c.client.StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}},
	}, metav1.CreateOptions{}))
	if c.oneIn(3) {
		c.keep(c.client.StorageV1().VolumeAttachments().Create(ctx, &storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: csiDriver, NodeName: name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(c.randomVolume())}},
		}, metav1.CreateOptions{}))
	}
}

func (c *randomCluster) randomVolume() string { return fmt.Sprint("disk-", c.IntN(csiVolumes)) }

// replaceAPod also tries the way on that the check offers, if it offers one.
func (c *randomCluster) replaceAPod() {
	p, oldNode, surge := c.randomPod(), oneOf(c, c.old...), c.oneIn(4)
	unlabel := c.compare(p, oldNode, surge).Unlabel
	if len(unlabel) == 0 {
		return
	}
	c.unlabellings++
	for _, name := range unlabel {
		c.editNode(name, func(n *corev1.Node) { delete(n.Labels, corev1.LabelHostname) })
	}
	p.Name += "-again"
	require.Empty(c.t, c.compare(p, oldNode, surge).Reason, "%s, once %v have lost their host names", p.Name, unlabel)
	for _, name := range unlabel {
		c.editNode(name, func(n *corev1.Node) { n.Labels[corev1.LabelHostname] = name })
	}
}

// clear leaves the CSINodes and VolumeAttachments in the API server, where they name no node that will come again.
func (c *randomCluster) clear() {
	for key, object := range c.objects {
		switch o := object.(type) {
		case *corev1.Pod:
			c.remove(o)
		case *corev1.Node, *storagev1.CSINode, *storagev1.VolumeAttachment:
			delete(c.objects, key)
		}
	}
	for _, name := range c.nodes {
		require.NoError(c.t, c.client.CoreV1().Nodes().Delete(c.t.Context(), name, metav1.DeleteOptions{}))
	}
}

func (c *randomCluster) randomPod() *corev1.Pod {
	c.pods++
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: oneOf(c, "shop", "shop", "shop", "ml"), Name: fmt.Sprint(c.name, "-pod", c.pods),
			Labels: map[string]string{"app": c.randomApp(), "version": oneOf(c, "1", "2"), "tier": oneOf(c, "front", "back", "cache")},
		},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "main", Image: "main", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": resource.MustParse(oneOf(c, "0", "100m", "100m", "250m", "1"))},
			}}},
			Affinity: &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}},
		},
	}
	if c.oneIn(6) {
		p.Spec.NodeSelector = map[string]string{"pool": "blue"}
	}
	if c.oneIn(2) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	}
	if c.oneIn(4) {
		c.addHostPort(p)
	}
	for i := 0; i < 2 && p.Namespace == "shop" && c.oneIn(3); i++ {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", i), VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: c.randomVolume()},
		}})
	}
	near, apart := &p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	for c.oneIn(5) {
		*near = append(*near, c.randomTerm(&metav1.LabelSelector{MatchLabels: map[string]string{"tier": oneOf(c, p.Labels["tier"], "cache")}}))
	}
	for c.oneIn(7) {
		*apart = append(*apart, c.randomTerm(c.randomSelector(p)))
	}
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		if c.oneIn(3) {
			p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, c.randomSpread(p, key))
		}
	}
	return p
}

func (c *randomCluster) randomApp() string { return oneOf(c, "web", "web", "api", "db") }

func (c *randomCluster) addHostPort(p *corev1.Pod) {
	ports := []corev1.ContainerPort{{
		ContainerPort: 80, HostPort: oneOf[int32](c, 80, 80, 443),
		Protocol: oneOf(c, "", corev1.ProtocolTCP, corev1.ProtocolUDP), HostIP: oneOf(c, "", "", "10.0.0.1", "10.0.0.2"),
	}}
	if !c.oneIn(3) {
		p.Spec.Containers[0].Ports = ports
		return
	}
	p.Spec.InitContainers = []corev1.Container{{Name: "first", Image: "first", Ports: ports, RestartPolicy: oneOf(c, nil, new(corev1.ContainerRestartPolicyAlways))}}
}

func (c *randomCluster) randomSelector(p *corev1.Pod) *metav1.LabelSelector {
	expression := func(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: slices.Compact(values)}}}
	}
	if c.oneIn(2) {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": p.Labels["app"]}}
	}
	return oneOf(c, nil, &metav1.LabelSelector{}, expression(metav1.LabelSelectorOpExists), expression(metav1.LabelSelectorOpNotIn, c.randomApp()),
		expression(metav1.LabelSelectorOpIn, c.randomApp()), expression(metav1.LabelSelectorOpIn, c.randomApp(), c.randomApp()))
}

func (c *randomCluster) randomTerm(selector *metav1.LabelSelector) corev1.PodAffinityTerm {
	t := corev1.PodAffinityTerm{TopologyKey: oneOf(c, corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone), LabelSelector: selector}
	if c.oneIn(4) {
		t.Namespaces = oneOf(c, []string{"ml"}, []string{"ml", "shop"})
	}
	if c.oneIn(4) {
		t.NamespaceSelector = oneOf(c, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"team": oneOf(c, "red", "blue")}})
	}
	if selector != nil && c.oneIn(4) {
		*oneOf(c, &t.MatchLabelKeys, &t.MismatchLabelKeys) = []string{"version"}
	}
	return t
}

func (c *randomCluster) randomSpread(p *corev1.Pod, key string) corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return oneOf(c, nil, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	s := corev1.TopologySpreadConstraint{
		MaxSkew: oneOf[int32](c, 1, 1, 2), TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: c.randomSelector(p), NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	if c.oneIn(8) {
		s.WhenUnsatisfiable = corev1.ScheduleAnyway
	} else if c.oneIn(3) {
		s.MinDomains = new(int32(2 + c.IntN(3)))
	}
	if s.LabelSelector != nil && c.oneIn(4) {
		s.MatchLabelKeys = []string{"version"}
	}
	return s
}
