// Package e2e judges the plugin from outside, through the real Pulumi engine and
// a real Kubernetes control plane. `make test-e2e` builds what it needs and runs it.
package e2e
