package lab_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestPrometheusAnswersThroughTheProxyPathUnderRBAC(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	prometheus := l.Prometheus()
	path := l.Service("prometheus", prometheus.URL)
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(l.KubeconfigAs("ci")))
	require.NoError(t, err)
	alerts := func() (string, error) {
		body, err := kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Get().
			AbsPath(path, "api/v1/query").Param("query", lab.FiringAlerts).DoRaw(t.Context())
		return string(body), err
	}

	_, err = alerts()
	require.True(t, apierrors.IsForbidden(err), "%v", err)

	l.Grant("ci", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services/proxy"}, Verbs: []string{"get"}})
	resolve := prometheus.Fire()
	var body string
	l.Eventually("the grant to count", func() bool { body, err = alerts(); return !apierrors.IsForbidden(err) })
	require.NoError(t, err)
	require.Contains(t, body, lab.AlertName)

	resolve()
	body, err = alerts()
	require.NoError(t, err)
	require.Contains(t, body, `"result":[]`)
}
