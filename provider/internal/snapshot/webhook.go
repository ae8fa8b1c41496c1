package snapshot

import (
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Webhook is an admission webhook in the cluster that is asked when some pods are created.
type Webhook struct {
	Name string
	// failsClosed is true when no such pod can be created without its answer, and mutates when one would lack its changes.
	failsClosed, mutates bool
	namespace, service   string
	namespaces, objects  labels.Selector
}

// webhookConfiguration is a mutating or a validating one, cut down to its webhooks that a new pod depends on.
type webhookConfiguration struct {
	metav1.ObjectMeta
	mutating bool
	webhooks []*Webhook
}

// namespace is a Namespace's labels.
type namespace struct{ metav1.ObjectMeta }

func validatingConfiguration(o *admissionv1.ValidatingWebhookConfiguration) *webhookConfiguration {
	c := &webhookConfiguration{ObjectMeta: identity(o)}
	for _, w := range o.Webhooks {
		c.add(w)
	}
	return c
}

func mutatingConfiguration(o *admissionv1.MutatingWebhookConfiguration) *webhookConfiguration {
	c := &webhookConfiguration{ObjectMeta: identity(o), mutating: true}
	for _, w := range o.Webhooks {
		c.add(admissionv1.ValidatingWebhook{
			Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy,
			NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector,
		})
	}
	return c
}

func (c *webhookConfiguration) key() string {
	if c.mutating {
		return "mutating/" + c.Name
	}
	return "validating/" + c.Name
}

// add takes matchConditions to hold, since they are CEL and can only narrow a webhook.
func (c *webhookConfiguration) add(w admissionv1.ValidatingWebhook) {
	service, failsClosed := w.ClientConfig.Service, ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
	if service != nil && (failsClosed || c.mutating) && slices.ContainsFunc(w.Rules, coversPodCreation) {
		c.webhooks = append(c.webhooks, &Webhook{
			Name: w.Name, failsClosed: failsClosed, mutates: c.mutating, namespace: service.Namespace, service: service.Name,
			namespaces: selectorOrAll(w.NamespaceSelector), objects: selectorOrAll(w.ObjectSelector),
		})
	}
}

func coversPodCreation(r admissionv1.RuleWithOperations) bool {
	return containsAny(r.Operations, admissionv1.Create, admissionv1.OperationAll) &&
		containsAny(r.APIGroups, "", "*") && containsAny(r.APIVersions, "v1", "*") &&
		containsAny(r.Resources, "pods", "pods/*", "*", "*/*") && ptr.Deref(r.Scope, admissionv1.AllScopes) != admissionv1.ClusterScope
}

func containsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}

func selectorOrAll(s *metav1.LabelSelector) labels.Selector {
	if selector, err := metav1.LabelSelectorAsSelector(s); err == nil && s != nil {
		return selector
	}
	return labels.Everything()
}

// indexWebhooks files the webhooks under the namespace that serves them. Configurations seldom change.
func (c *Cluster) indexWebhooks() {
	clear(c.webhooksIn)
	for _, key := range slices.Sorted(maps.Keys(c.webhookConfigurations)) {
		for _, w := range c.webhookConfigurations[key].webhooks {
			c.webhooksIn[w.namespace] = append(c.webhooksIn[w.namespace], w)
		}
	}
}

// OwnWebhooks returns the webhooks that a pod serves, and that would have to admit its replacement.
func (c *Cluster) OwnWebhooks(p *Pod) (webhooks []*Webhook) {
	for _, w := range c.webhooksIn[p.Namespace] {
		if w.failsClosed && c.Serves(p, w) && c.Covers(w, p) {
			webhooks = append(webhooks, w)
		}
	}
	return webhooks
}

// Serves reports whether a webhook's Service selects a pod.
func (c *Cluster) Serves(p *Pod, w *Webhook) bool {
	return p.Namespace == w.namespace && c.services[w.namespace+"/"+w.service].selects(p)
}

// Injectors returns the mutating webhooks that a pod serves.
func (c *Cluster) Injectors(p *Pod) (webhooks []*Webhook) {
	for _, w := range c.webhooksIn[p.Namespace] {
		if w.mutates && c.Serves(p, w) {
			webhooks = append(webhooks, w)
		}
	}
	return webhooks
}

// Covers reports whether a webhook would be asked about a pod's replacement.
func (c *Cluster) Covers(w *Webhook, p *Pod) bool {
	return w.namespaces.Matches(c.namespaceLabels[p.Namespace]) && w.objects.Matches(labels.Set(p.Labels))
}
