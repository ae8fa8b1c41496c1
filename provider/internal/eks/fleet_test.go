package eks

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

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
