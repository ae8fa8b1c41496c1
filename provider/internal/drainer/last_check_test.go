package drainer

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestTheLastCheckLetsAPerNodePodStayUnlessItHasABudget(t *testing.T) {
	check := func(budgets string) error {
		items := map[string]string{
			"nodes": `{"metadata": {"name": "old-0", "labels": {"eks.amazonaws.com/nodegroup": "old"}}}`,
			"pods": `{"metadata": {"namespace": "shop", "name": "agent", "annotations": {"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"}},
				"spec": {"nodeName": "old-0"}}`,
			"poddisruptionbudgets": budgets,
		}
		kinds := map[string]string{
			"nodes": `"apiVersion": "v1", "kind": "NodeList"`, "pods": `"apiVersion": "v1", "kind": "PodList"`,
			"poddisruptionbudgets": `"apiVersion": "policy/v1", "kind": "PodDisruptionBudgetList"`,
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			resource := path.Base(r.URL.Path)
			_, _ = io.WriteString(w, `{`+kinds[resource]+`, "items": [`+items[resource]+`]}`)
		}))
		defer server.Close()
		client, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL})
		require.NoError(t, err)
		return New(t.Context(), client, Caller{}).requireVacant(t.Context(), []*corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "old-0"}}}, nil)
	}

	require.NoError(t, check(""))
	require.ErrorContains(t, check(`{"metadata": {"namespace": "shop", "name": "all"}, "spec": {"selector": {}}}`), "shop/agent runs on old-0")
}
