package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/tests/lab/kube"
)

func TestARollConnectsOnceAndListsTheClusterOnce(t *testing.T) {
	s := rolling(t).withWorkloads()
	connects := func(r kube.Request) bool { return strings.HasSuffix(r.Path, "/namespaces/kube-system") }
	lists := func(r kube.Request) bool {
		return strings.HasSuffix(r.Path, "/poddisruptionbudgets") && !r.IsWatch()
	}
	streams := func(r kube.Request) bool { // a list that comes as a watch, where the API server offers that
		return strings.HasSuffix(r.Path, "/poddisruptionbudgets") && r.Query.Has("sendInitialEvents")
	}
	connectsBefore := s.API.Count(connects)

	s.migrate().Up().Succeeds()

	require.Equal(t, 1, s.API.Count(connects)-connectsBefore)
	require.Equal(t, 1, max(s.API.Count(lists), s.API.Count(streams)))
}
