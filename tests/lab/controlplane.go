package lab

import (
	"context"
	"net/http"
	"net/http/httptest"

	"k8s.io/client-go/kubernetes"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

// NewControlPlane starts one that ends with the test, with no AWS, no Pulumi and no kubelets. It returns an admin's client.
func NewControlPlane(t T) kubernetes.Interface {
	t.Helper()
	tools, err := findTools(Options{})
	must(t, err)
	noTokens := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(noTokens.Close)
	controlPlane, err := kube.StartControlPlane(context.Background(), kube.Config{Bin: tools.kubernetes, Dir: scratchDir(t), TokenWebhook: noTokens.URL})
	must(t, err)
	t.Cleanup(controlPlane.Stop)
	return controlPlane.Client
}
