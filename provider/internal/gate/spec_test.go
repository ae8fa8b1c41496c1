package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type headers = map[string]string

const proxyPath = "/api/v1/namespaces/shop/services/web:80/proxy"

func TestCheckRefuses(t *testing.T) {
	const site = "https://hunter2.test"
	many := headers{}
	for i := range maxHeaders + 1 {
		many[fmt.Sprint("X-", i)] = "hunter2"
	}
	for name, c := range map[string]struct {
		spec       Spec
		field, fix string
	}{
		"nothing":               {Spec{}, "", "needs an `alarm`"},
		"both":                  {Spec{Alarm: "hunter2", URL: site}, "", "two gates"},
		"a query alone":         {Spec{Query: "hunter2"}, "query", "needs a `url`"},
		"a query and an alarm":  {Spec{Alarm: "a", Query: "hunter2"}, "query", "needs a `url`"},
		"an alarm's headers":    {Spec{Alarm: "a", Headers: headers{"A": "hunter2"}}, "headers", "go with a `url`"},
		"an ARN":                {Spec{Alarm: "arn:aws:cloudwatch:us-east-1:1:alarm:hunter2"}, "alarm", "not its ARN"},
		"a long name":           {Spec{Alarm: strings.Repeat("é", 256)}, "alarm", "255"},
		"a name of two lines":   {Spec{Alarm: "hunter2\n"}, "alarm", "line break"},
		"another scheme":        {Spec{URL: "ftp://hunter2.test"}, "url", "https://"},
		"no scheme":             {Spec{URL: "hunter2.test/healthz"}, "url", "https://"},
		"no host":               {Spec{URL: "https:///hunter2"}, "url", "needs a host"},
		"no port":               {Spec{URL: site + ":65536"}, "url", "65535"},
		"a bad escape":          {Spec{URL: site + "/%zz"}, "url", "percent-encode"},
		"a space":               {Spec{URL: site + "/?a b"}, "url", "percent-encode"},
		"a slash in a password": {Spec{URL: "https://me:12/hunter2@a.test"}, "url", "password"},
		"a long URL":            {Spec{URL: site + strings.Repeat("/a", 1024)}, "url", "2048"},
		"the API's own path":    {Spec{URL: site + "/api/v1/query", Query: "up"}, "url", "base URL"},
		"a host as a path":      {Spec{URL: "//hunter2.test/a"}, "url", "path on the cluster"},
		"three slashes":         {Spec{URL: "///hunter2.test"}, "url", "path on the cluster"},
		"a backslash":           {Spec{URL: `/\hunter2.test`}, "url", "path on the cluster"},
		"dots":                  {Spec{URL: proxyPath + "/../hunter2"}, "url", "path on the cluster"},
		"encoded dots":          {Spec{URL: proxyPath + "/%2e%2E%2fhunter2"}, "url", "path on the cluster"},
		"a blank query":         {Spec{URL: site, Query: " \n"}, "query", "blank"},
		"a long query":          {Spec{URL: site, Query: strings.Repeat("hunter2", 600)}, "query", "4096"},
		"a header's name":       {Spec{URL: site, Headers: headers{"Token: hunter2": ""}}, "headers", "one word"},
		"a header's value":      {Spec{URL: site, Headers: headers{"A": "hunter2\n"}}, "headers", "trim"},
		"a header twice":        {Spec{URL: site, Headers: headers{"A": "hunter2", "a": "b"}}, "headers", "case"},
		"the client's header":   {Spec{URL: site, Headers: headers{"accept-encoding": "br"}}, "headers", "itself"},
		"many headers":          {Spec{URL: site, Headers: many}, "headers", "20"},
		"large headers":         {Spec{URL: site, Headers: headers{"A": strings.Repeat("hunter2", 3000)}}, "headers", "16384"},
		"two logins":            {Spec{URL: "https://a:hunter2@a.test", Headers: headers{"Authorization": "b"}}, "headers", "keep those or"},
		"a login on a cluster":  {Spec{URL: proxyPath, Headers: headers{"authorization": "hunter2"}}, "headers", "own credentials"},
		"impersonation":         {Spec{URL: proxyPath, Headers: headers{"impersonate-user": "hunter2"}}, "headers", "own credentials"},
	} {
		t.Run(name, func(t *testing.T) {
			field, err := c.spec.Check()
			require.ErrorContains(t, err, c.fix)
			assert.Equal(t, c.field, field)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestCheckAccepts(t *testing.T) {
	for _, spec := range []Spec{
		{Alarm: "API: 5xx > 1% (prod/é)"},
		{URL: "HTTPS://me:p%2Fw@a.test:8443/healthz?deep=1", Headers: headers{"Host": "shop.test"}},
		{URL: "http://[::1]:8080/@me?mail=a@b.test"},
		{URL: "/readyz"},
		{URL: proxyPath + "/", Query: "up\n== 0", Headers: headers{"X-Scope-OrgID": "shop"}},
	} {
		_, err := spec.Check()
		assert.NoError(t, err, "%+v", spec)
	}
}
