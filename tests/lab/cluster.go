package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
	"github.com/eksroll/pulumi-eksroll/tests/lab/judge"
	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// A Cluster is an EKS cluster as a test sees it.
type Cluster struct {
	Name string
	// Kube, RESTConfig and the file Kubeconfig are an admin's, and bypass API.
	Kube       kubernetes.Interface
	RESTConfig *rest.Config
	Kubeconfig string
	// EKS has the node groups and their faults.
	EKS *awssim.Cluster
	// API is the endpoint that the product reaches, with its requests and faults.
	API      *kube.Front
	Kubelets *kube.Kubelets

	t            T
	ctx          context.Context
	cancel       context.CancelFunc
	controlPlane *kube.ControlPlane
	judge        *judge.Judge
	markedAt     time.Time
	aws          *awssim.AWS
	template     string
}

// runCluster puts the simulated half of a cluster on a control plane.
func (l *Lab) runCluster(ctx context.Context, cancel context.CancelFunc, t T, name string, controlPlane *kube.ControlPlane) *Cluster {
	t.Helper()
	t.Cleanup(cancel) // before the control plane ends, so that nothing takes that for a failure
	var err error
	c := &Cluster{
		Name: name, Kube: controlPlane.Client, RESTConfig: controlPlane.Config, Kubeconfig: controlPlane.Kubeconfig,
		t: t, ctx: ctx, cancel: cancel, controlPlane: controlPlane, aws: l.AWS,
	}
	c.API, err = kube.StartFront(controlPlane, l.AWS.IsExpired)
	must(t, err)
	t.Cleanup(c.API.Stop)
	c.Kubelets, err = kube.StartKubelets(ctx, c.Kube, cmp.Or(l.options.PodStart, 300*time.Millisecond), cmp.Or(l.options.PodStop, 100*time.Millisecond))
	must(t, err)
	c.judge, err = judge.New(c.Kube, c.Kubelets.Pods)
	must(t, err)
	c.EKS = l.AWS.AddCluster(awssim.ClusterConfig{
		Name: name, Region: cmp.Or(l.options.Region, Region), Endpoint: c.API.URL, CA: controlPlane.CA,
		Client: c.Kube, Pods: c.Kubelets.Pods.GetStore(), Nodes: c.Kubelets.Nodes.GetStore(), DeleteGrace: cmp.Or(l.options.DeleteGrace, 2*time.Second), TerminationHook: cmp.Or(l.options.TerminationHook, time.Second),
	})
	c.Kubelets.GateBy(c.EKS.IsHealthyTarget)
	return c
}

// Eventually waits for a condition, and ends the test if it does not come about.
func (c *Cluster) Eventually(what string, condition func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %s for %s", patience, what)
		}
	}
}

// Group returns the cluster's only node group.
func (c *Cluster) Group() awssim.Group {
	c.t.Helper()
	groups := c.EKS.Groups()
	if len(groups) != 1 {
		c.t.Fatalf("want one node group, have %v", c.GroupNames())
	}
	return groups[0]
}

// GroupNames returns the names of the node groups, oldest first.
func (c *Cluster) GroupNames() []string {
	var names []string
	for _, group := range c.EKS.Groups() {
		names = append(names, group.Name)
	}
	return names
}

// Nodes returns the nodes of the named groups, or every node if none is named.
func (c *Cluster) Nodes(groups ...string) []corev1.Node {
	c.t.Helper()
	list, err := c.Kube.CoreV1().Nodes().List(c.ctx, metav1.ListOptions{})
	must(c.t, err)
	var selfManaged []string
	for _, group := range c.EKS.Groups() {
		if group.SelfManaged && slices.Contains(groups, group.Name) {
			selfManaged = append(selfManaged, group.Nodes...)
		}
	}
	return slices.DeleteFunc(list.Items, func(node corev1.Node) bool {
		return len(groups) > 0 && !slices.Contains(groups, node.Labels[awssim.GroupLabel]) && !slices.Contains(selfManaged, node.Name)
	})
}

// Pods returns the pods of the named workloads, or of all if none is named, without those that are terminating.
func (c *Cluster) Pods(workloads ...string) []corev1.Pod {
	c.t.Helper()
	list, err := c.Kube.CoreV1().Pods(metav1.NamespaceAll).List(c.ctx, metav1.ListOptions{})
	must(c.t, err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || len(workloads) > 0 && !slices.Contains(workloads, pod.Labels[judge.WorkloadLabel])
	})
}

// EditNode changes a node's metadata or spec.
func (c *Cluster) EditNode(name string, edit func(*corev1.Node)) {
	c.t.Helper()
	must(c.t, kube.EditNode(c.ctx, c.Kube, name, edit))
}

// MakeUnreachable silences a node's kubelet until heal is called: its pods turn unready, and never finish terminating.
func (c *Cluster) MakeUnreachable(node string) (heal func()) {
	c.t.Helper()
	must(c.t, kube.SetNodeReadiness(c.ctx, c.Kube, node, corev1.ConditionUnknown))
	return func() { must(c.t, kube.SetNodeReadiness(c.ctx, c.Kube, node, corev1.ConditionTrue)) }
}

// NeverReadyOn keeps a workload's pods unready on nodes of one amiType until heal is called.
func (c *Cluster) NeverReadyOn(workload, amiType string) (heal func()) {
	return c.neverReadyWhere(workload, awssim.AMITypeLabel, amiType)
}

// NeverReadyOnVersion is NeverReadyOn for self-managed nodes of one version of their launch template.
func (c *Cluster) NeverReadyOnVersion(workload, version string) (heal func()) {
	return c.neverReadyWhere(workload, awssim.TemplateVersionLabel, version)
}

func (c *Cluster) neverReadyWhere(workload, label, value string) (heal func()) {
	return c.Kubelets.KeepUnready(func(pod *corev1.Pod, node *corev1.Node) bool {
		return pod.Labels[judge.WorkloadLabel] == workload && node.Labels[label] == value
	})
}

// Finish lets a workload's pods run to a successful end, as a Job's do.
func (c *Cluster) Finish(workload string) {
	c.t.Helper()
	for _, pod := range c.Pods(workload) {
		must(c.t, c.Kubelets.Finish(c.ctx, &pod))
	}
}

// Everything is the rule of a cluster admin.
var Everything = rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}

// Grant gives a Kubernetes user, such as the Name of an awssim.Identity, rights across the cluster.
func (c *Cluster) Grant(user string, rules ...rbacv1.PolicyRule) {
	c.t.Helper()
	meta := metav1.ObjectMeta{Name: "grant-" + strings.ToLower(rand.Text())}
	create(c, c.Kube.RbacV1().ClusterRoles(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
	create(c, c.Kube.RbacV1().ClusterRoleBindings(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
}

// KubeconfigAs returns the contents of a kubeconfig that goes through API as user, or as an admin if user is empty.
func (c *Cluster) KubeconfigAs(user string) string {
	c.t.Helper()
	contents, err := c.controlPlane.KubeconfigFor(c.API.URL, user)
	must(c.t, err)
	return string(contents)
}

type creator[Object any] interface {
	Create(context.Context, Object, metav1.CreateOptions) (Object, error)
}

func create[Object any](c *Cluster, client creator[Object], object Object) {
	c.t.Helper()
	_, err := client.Create(c.ctx, object, metav1.CreateOptions{})
	must(c.t, err)
}
