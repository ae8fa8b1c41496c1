package report

// These warn of RBAC permissions that the fit check does without.
const (
	CSINodesHidden = "The cluster does not let this identity list csinodes.storage.k8s.io, so a pod may be evicted although no node can attach its volume. " +
		"See the ClusterRole in eksroll's docs/permissions.md"
	NamespacesHidden = "The cluster does not let this identity list both namespaces and webhook configurations, " +
		"so a pod affinity or anti-affinity that selects namespaces by label is not judged. " +
		"See the ClusterRole in eksroll's docs/permissions.md"
)
