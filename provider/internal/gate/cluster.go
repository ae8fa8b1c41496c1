package gate

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var errNoCluster = errors.New("the cluster cannot be reached")

// stayWithService follows a redirect only within the proxy path that was asked. The cluster's
// client signs every request, so a Service must not lead it to another host, nor elsewhere in the API.
func stayWithService(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	service := regexp.MustCompile(`^.*?/api/v1/namespaces/[^/]+/(services|pods)/[^/]+/proxy/`).FindString(first.Path + "/")
	if len(via) > maxRedirects || service == "" || !isSameServer(first, next.URL) ||
		!isPlainPath(&url.URL{Path: next.URL.Path}) || !strings.HasPrefix(next.URL.Path, service) {
		return http.ErrUseLastResponse
	}
	return nil
}

// fromAPIServer judges a refusal that the API server made itself, instead of passing on the Service's.
func fromAPIServer(spec Spec, response *http.Response, body []byte) (found finding, ok bool) {
	var status struct{ Kind, APIVersion, Message string }
	if !spec.onCluster() || json.Unmarshal(body, &status) != nil || status.Kind != "Status" || status.APIVersion != "v1" {
		return finding{}, false
	}
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		verb := map[string]string{http.MethodGet: "get", http.MethodPost: "create"}[response.Request.Method]
		return finding{verdict: Unknown, quote: status.Message,
			says: answers(response) + " from the cluster's API, where this identity needs to `" + verb + "` services/proxy"}, true
	case code == http.StatusNotFound, strings.HasPrefix(status.Message, "no endpoints available"):
		// The Service is gone, or has no Ready pod.
		return finding{verdict: Fail, says: answers(response), quote: status.Message}, true
	default:
		// The API server is busy, or got no connection to the pod.
		return finding{verdict: Unknown, says: answers(response) + " from the cluster's API", quote: status.Message}, true
	}
}
