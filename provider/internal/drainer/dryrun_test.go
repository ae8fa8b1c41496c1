package drainer

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
)

type roundTripper func(*http.Request) *http.Response

func (answer roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return answer(r), nil }

func TestWhatADryRunsAnswerMeans(t *testing.T) {
	for _, c := range []struct {
		code            int
		reason, message string
		means           string
	}{
		{http.StatusForbidden, "Forbidden", `violates PodSecurity "restricted:latest"`, "refused"},
		{http.StatusBadRequest, "BadRequest", `admission webhook "policy" denied the request`, "refused"},
		{http.StatusForbidden, "Forbidden", "failed quota: all: must specify limits.cpu", "refused"},
		{http.StatusForbidden, "Forbidden", "exceeded quota: all, requested: pods=1", "admitted"},
		{http.StatusConflict, "AlreadyExists", `pods "web-0" already exists`, "admitted"},
		{http.StatusForbidden, "Forbidden", `User "ci" cannot create resource "pods" in API group ""`, "forbidden"},
		{http.StatusInternalServerError, "InternalError", `failed calling webhook "policy"`, "unanswered"},
	} {
		serve := func(r *http.Request) *http.Response {
			if r.Method == http.MethodGet {
				require.Equal(t, "metadata.name=web-5d4f", r.URL.Query().Get("fieldSelector"))
				template := object{"spec": object{"serviceAccountName": "next"}}
				return answer(http.StatusOK, object{"items": []object{{"metadata": object{"name": "web-5d4f"}, "spec": object{"template": template}}}})
			}
			var sent corev1.Pod
			require.NoError(t, json.NewDecoder(r.Body).Decode(&sent))
			require.Equal(t, []string{"All", "next", "web-5d4f"}, []string{r.URL.Query().Get("dryRun"), sent.Spec.ServiceAccountName, sent.OwnerReferences[0].Name})
			return answer(c.code, object{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": c.code, "reason": c.reason, "message": c.message})
		}
		client, err := kubernetes.NewForConfig(&rest.Config{
			Host: "http://127.0.0.1", Transport: roundTripper(serve), ContentConfig: rest.ContentConfig{ContentType: "application/json"},
		})
		require.NoError(t, err)

		a := dryRun(t.Context(), client, drain.Question{Pod: webPod()})

		assert.Equal(t, c.means == "refused", a.Refusal == c.message, c.message)
		assert.Equal(t, c.means == "forbidden", a.Forbidden, c.message)
		assert.Equal(t, c.means == "unanswered", a.Err != nil, c.message)
		assert.Equal(t, c.means == "admitted", a == drain.Answer{}, c.message)
	}
}
