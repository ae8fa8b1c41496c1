package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTokensAreRenewedWhenOldOrRejected(t *testing.T) {
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen = append(seen, r.Header.Get("Authorization")+" "+string(body))
		if len(seen) == 2 {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	signed := 0
	tokens := &tokenCache{sign: func(context.Context) (string, error) { signed++; return fmt.Sprint("t", signed), nil }}
	post := func(body string) {
		res, err := (&http.Client{Transport: bearer{server.Client().Transport, tokens}}).Post(server.URL, "", strings.NewReader(body))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, res.StatusCode)
		require.NoError(t, res.Body.Close())
	}

	post("a")
	post("b")
	tokens.signed = time.Now().Add(-11 * time.Minute)
	post("c")

	assert.Equal(t, []string{"Bearer t1 a", "Bearer t1 b", "Bearer t2 b", "Bearer t3 c"}, seen)
}
