package survey

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
)

func TestAGroupInAnotherAccountIsRefused(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<GetCallerIdentityResponse><GetCallerIdentityResult><Account>111111111111</Account></GetCallerIdentityResult></GetCallerIdentityResponse>`)
	}))
	defer sts.Close()
	c := &Component{}
	var err error
	c.Site, err = site.NewPool(t.Context(), site.Network{}).Open(t.Context(), cloud.Identity{
		Region: "eu-west-1", AccessKey: "test", SecretKey: "test", Endpoints: []map[string]string{{"sts": sts.URL}},
	}, cloud.Managed)
	require.NoError(t, err)

	assert.NoError(t, c.CheckAccount(t.Context(), "arn:aws:eks:eu-west-1:111111111111:nodegroup/prod/workers/id"))
	assert.ErrorContains(t, c.CheckAccount(t.Context(), "arn:aws:eks:eu-west-1:222222222222:nodegroup/prod/workers/id"),
		"providers: node group workers is in AWS account 222222222222, but eksroll acts in account 111111111111")
}
