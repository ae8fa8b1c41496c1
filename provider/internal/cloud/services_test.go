package cloud

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASilentQuotaServiceIsAskedOnce(t *testing.T) {
	var calls atomic.Int32
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		<-t.Context().Done()
	}))
	t.Cleanup(silent.Close)
	account, err := Open(t.Context(), isolated(t, "servicequotas", silent.URL))
	require.NoError(t, err)

	_, err = account.GroupQuota(t.Context(), "eu-west-1")

	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.EqualValues(t, 1, calls.Load())
}
