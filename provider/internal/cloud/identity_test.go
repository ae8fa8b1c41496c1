package cloud

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// isolated is an identity that knows one service, and nothing of this machine's AWS settings.
func isolated(t *testing.T, service, endpoint string) Identity {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	return Identity{
		Region: "eu-west-1", AccessKey: "unused", SecretKey: "unused", Endpoints: []map[string]string{{service: endpoint}},
		SharedConfigFiles: []string{os.DevNull}, SharedCredentialsFiles: []string{os.DevNull},
	}
}

func TestATokenIsSignedAsTheLastRoleInTheChain(t *testing.T) {
	var steps []string
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		action, role := r.FormValue("Action"), r.FormValue("RoleArn")
		_, signer, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		signer, _, _ = strings.Cut(signer, "/")
		steps = append(steps, strings.Join([]string{action, role, signer, r.FormValue("WebIdentityToken") + r.FormValue("ExternalId")}, ","))
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[2]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action, role)
	}))
	defer sts.Close()
	identity := isolated(t, "sts", sts.URL)
	identity.WebIdentity, identity.AssumeRoles = &Role{RoleARN: "ci", WebIdentityToken: "jwt"}, []Role{{}, {RoleARN: "deployer", ExternalID: "x"}}

	account, err := Open(t.Context(), identity)
	require.NoError(t, err)
	token, err := account.Token(t.Context(), ClusterRef{Region: "us-east-2", Name: "prod"})
	require.NoError(t, err)

	assert.Equal(t, []string{"AssumeRoleWithWebIdentity,ci,,jwt", "AssumeRole,deployer,ci,x"}, steps)
	presigned, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))
	require.NoError(t, err)
	request, err := url.Parse(string(presigned))
	require.NoError(t, err)
	assert.Regexp(t, `^deployer/\d+/us-east-2/sts/`, request.Query().Get("X-Amz-Credential"))
	assert.Equal(t, "host;x-k8s-aws-id", request.Query().Get("X-Amz-SignedHeaders"))
}
