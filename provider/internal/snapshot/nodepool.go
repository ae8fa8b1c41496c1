package snapshot

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// NodePool is one of Karpenter's, or of EKS Auto Mode's.
type NodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Limits   corev1.ResourceList
		Template struct {
			Metadata struct{ Labels map[string]string }
			Spec     struct {
				Taints       []corev1.Taint
				Requirements []corev1.NodeSelectorRequirement
				NodeClassRef struct{ Group string }
			}
		}
	}
	Status struct {
		Resources  corev1.ResourceList
		Conditions []metav1.Condition
	}
}

// nodePoolInterval is long, since NodePools seldom change.
const nodePoolInterval = time.Minute

// followNodePools polls, so that a cluster without the resource, or an identity without the right, costs one request.
// The channel closes after the first answer, whatever that is.
func followNodePools(ctx context.Context, client kubernetes.Interface, l *Live) <-chan struct{} {
	answered := make(chan struct{})
	read := func() error {
		pools, err := listNodePools(ctx, client)
		l.Update(func(c *Cluster) {
			if c.NodePoolsUnread = err; apierrors.IsNotFound(err) {
				c.NodePoolsUnread = nil
			}
			if c.NodePoolsUnread == nil {
				c.NodePools = pools
			}
		})
		return err
	}
	go func() {
		err := read()
		close(answered)
		for !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			select {
			case <-time.After(nodePoolInterval):
				err = read()
			case <-ctx.Done():
				return
			}
		}
	}()
	return answered
}

func listNodePools(ctx context.Context, client kubernetes.Interface) ([]*NodePool, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	request := client.CoreV1().RESTClient().Get().AbsPath("/apis/karpenter.sh/v1/nodepools").SetHeader("Accept", runtime.ContentTypeJSON)
	body, err := request.Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	var list struct{ Items []*NodePool }
	err = json.Unmarshal(body, &list)
	return list.Items, err
}

// RunByEKS reports whether the pool is Auto Mode's, whose Karpenter is outside the cluster.
func (pool *NodePool) RunByEKS() bool {
	return pool.Spec.Template.Spec.NodeClassRef.Group == "eks.amazonaws.com"
}

// CanLaunch reports whether the pool is in order, and its limits leave room for some requests.
func (pool *NodePool) CanLaunch(requests Resources) bool {
	used := resourcesOf(pool.Status.Resources)
	for name, limit := range resourcesOf(pool.Spec.Limits) {
		if used[name] >= limit || used[name]+requests[name] > limit {
			return false
		}
	}
	return pool.DeletionTimestamp == nil && !meta.IsStatusConditionFalse(pool.Status.Conditions, "Ready")
}

// maxKinds bounds the combinations of a pool's requirements that are tried.
const maxKinds = 256

// Nodes imagines the kinds of node that the pool may launch. What it leaves open of the platform is as on another node.
func (pool *NodePool) Nodes(like *Node) (nodes []*Node) {
	template := pool.Spec.Template
	base := maps.Clone(like.Object.Labels)
	maps.DeleteFunc(base, func(key, _ string) bool { return !describesPlatform(key) })
	kinds := []map[string]string{labelled(base, KarpenterLabel, pool.Name)}
	maps.Copy(kinds[0], template.Metadata.Labels)
	for _, r := range template.Spec.Requirements {
		var next []map[string]string
		for _, labels := range kinds {
			next = append(next, meeting(r, labels)...)
		}
		kinds = next[:min(len(next), maxKinds)]
	}
	for _, labels := range kinds {
		nodes = append(nodes, Imagine(labels, template.Spec.Taints, nil))
	}
	return nodes
}

// meeting returns the edits of some labels that meet a requirement.
func meeting(r corev1.NodeSelectorRequirement, labels map[string]string) (edits []map[string]string) {
	if r.Operator == corev1.NodeSelectorOpIn {
		for _, value := range r.Values {
			edits = append(edits, labelled(labels, r.Key, value))
		}
		return edits
	}
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}}
	selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	if met, _ := selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}); !met {
		labels = labelled(labels, r.Key, "(Karpenter's choice)")
	}
	return append(edits, labels)
}

func labelled(labels map[string]string, key, value string) map[string]string {
	edited := map[string]string{}
	maps.Copy(edited, labels)
	edited[key] = value
	return edited
}

func describesPlatform(label string) bool {
	return strings.HasPrefix(label, "topology.") || strings.HasPrefix(label, "beta.kubernetes.io/") ||
		slices.Contains([]string{corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelInstanceTypeStable}, label)
}

// KarpenterPods lists the pods of Karpenter's controller that have a node.
func (c *Cluster) KarpenterPods() []*Pod {
	return slices.Collect(maps.Keys(c.Scheduled.labelled[label{"app.kubernetes.io/name", "karpenter"}]))
}
