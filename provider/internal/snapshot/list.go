package snapshot

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/eksroll/pulumi-eksroll/provider/internal/kube"
)

// These ask the API server itself, for when a watch that has fallen behind would not do.

// ListNodes returns the nodes that a function wants.
func ListNodes(ctx context.Context, client kubernetes.Interface, wanted func(*corev1.Node) bool) (nodes []*corev1.Node, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		nodes = nil
		_, err := nodeSource().each(ctx, client, func(o metav1.Object) {
			if n, ok := o.(*corev1.Node); ok && wanted(n) {
				nodes = append(nodes, n)
			}
		})
		return err
	})
	return nodes, err
}

// fewNodes are asked about one by one. A wave that read every pod in the cluster would make a roll's cost grow with its square.
const fewNodes = 10

// ListPods returns the pods on some nodes. It reads the budgets too, if they decide whether one of those is movable.
func ListPods(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node) (pods []*Pod, err error) {
	names := map[string]bool{}
	for _, n := range nodes {
		names[n.Name] = true
	}
	queries := []source{podSource()}
	if len(nodes) <= fewNodes {
		queries = nil
		for name := range names {
			query := podSource()
			query.fields = fields.OneTermEqualSelector("spec.nodeName", name).String()
			queries = append(queries, query)
		}
	}
	for _, query := range queries {
		_, err = query.each(ctx, client, func(o metav1.Object) {
			if p, ok := o.(*Pod); ok && names[p.NodeName] {
				pods = append(pods, p)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(pods, func(p *Pod) bool { return p.PerNode }) {
		return pods, err
	}
	c := NewCluster()
	_, err = budgetSource().each(ctx, client, func(o metav1.Object) { c.Put(o, time.Time{}) })
	for _, p := range pods {
		c.Put(p, time.Time{})
	}
	return pods, err
}

// Ready reports whether a listed pod, which has no Node, says that it is.
func (p *Pod) Ready() bool { return p.ready }
