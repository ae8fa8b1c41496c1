package eks

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

func TestAutoScalingOutOfReachIsAskedOnceAndCountsAsDenied(t *testing.T) {
	var calls atomic.Int32
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		<-t.Context().Done()
	}))
	t.Cleanup(silent.Close)
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	account, err := cloud.Open(t.Context(), cloud.Identity{
		Region: "eu-west-1", AccessKey: "unused", SecretKey: "unused", Endpoints: []map[string]string{{"autoscaling": silent.URL}},
		SharedConfigFiles: []string{os.DevNull}, SharedCredentialsFiles: []string{os.DevNull},
	})
	require.NoError(t, err)
	fleet, g := NewFleet(account, nil), cloud.Group{AutoScalingGroups: []string{"eks-workers"}}

	for range 2 {
		_, err = fleet.Capacity(t.Context(), g)
		require.ErrorIs(t, err, cloud.ErrDenied)
	}
	require.ErrorIs(t, fleet.HideFromAutoscaler(t.Context(), g), cloud.ErrDenied)
	require.EqualValues(t, 1, calls.Load())
}

// degraded is a fleet whose EKS takes or refuses changes to a DEGRADED group. Auto Scaling denies every request.
func degraded(t *testing.T, takesChanges bool) (*Fleet, cloud.Group) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/":
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>`)
		case takesChanges:
			_, _ = io.WriteString(w, `{"update": {"id": "1", "status": "Successful"}}`)
		default:
			w.Header().Set("X-Amzn-Errortype", "ResourceInUseException")
			w.WriteHeader(http.StatusConflict)
		}
	}))
	t.Cleanup(server.Close)
	account := cloud.NewAccount(aws.Config{Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}})
	return NewFleet(account, nil), cloud.Group{
		GroupRef: cloud.GroupRef{Cluster: cloud.ClusterRef{Region: "eu-west-1", Name: "prod"}, Name: "workers"},
		Status:   "DEGRADED", Desired: 3, TaintKeys: []string{"retiring"}, AutoScalingGroups: []string{"eks-workers"},
	}
}

func TestADegradedGroupIsChangedThroughEKSIfEKSLetsIt(t *testing.T) {
	fleet, g := degraded(t, true)
	require.NoError(t, fleet.Untaint(t.Context(), g, "retiring"))
	_, err := fleet.Vacate(t.Context(), g)
	require.NoError(t, err, "it needs no permission in Auto Scaling")

	fleet, g = degraded(t, false)
	require.ErrorIs(t, fleet.Untaint(t.Context(), g, "retiring"), cloud.ErrDegraded)
	_, err = fleet.Vacate(t.Context(), g)
	require.ErrorIs(t, err, cloud.ErrDenied, "it turns to Auto Scaling")
}
