// Package kube reaches a cluster, and checks that a drain would be allowed there.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Kubeconfig is access to a cluster as the Kubernetes provider takes it.
type Kubeconfig struct {
	// Source is the file's contents, or its path.
	Source  string `json:"kubeconfig,omitempty"`
	Context string `json:"context,omitempty"`
	Cluster string `json:"cluster,omitempty"`
}

// Config loads the kubeconfig. It never looks at KUBECONFIG or at a pod's service
// account, which may belong to another cluster. Its errors quote nothing of Source but names.
func (k Kubeconfig) Config() (*rest.Config, error) {
	file, err := load(k.Source)
	if err != nil {
		return nil, err
	}
	current := cmp.Or(file.Contexts[cmp.Or(k.Context, file.CurrentContext)], &clientcmdapi.Context{})
	cluster := cmp.Or(file.Clusters[cmp.Or(k.Cluster, current.Cluster)], &clientcmdapi.Cluster{})
	user := cmp.Or(file.AuthInfos[current.AuthInfo], &clientcmdapi.AuthInfo{})
	if err := checkQuotedFields(cluster, user); err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Cluster: k.Cluster}}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, k.Context, overrides, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("`kubeconfig` names no usable cluster; check its current-context: %w", err)
	}
	moveUserinfo(config)
	return config, nil
}

// checkQuotedFields refuses first what client-go would refuse by quoting it: a URL with its password,
// or a key that was put where its path belongs.
func checkQuotedFields(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	const escape = "with any special character of a password percent-encoded"
	if cluster.ProxyURL != "" && !isURL(cluster.ProxyURL, "http", "https", "socks5") {
		return errors.New("`kubeconfig`: proxy-url must be an http://, https:// or socks5:// URL, " + escape)
	}
	if strings.Contains(cluster.Server, "@") && !isURL(cluster.Server, "http", "https") {
		return errors.New("`kubeconfig`: server must be an https:// URL, " + escape)
	}
	for _, file := range []struct {
		field, path, inline string
		ignored             bool
	}{
		{"certificate-authority", cluster.CertificateAuthority, "certificate-authority-data", false},
		{"client-certificate", user.ClientCertificate, "client-certificate-data", false},
		{"client-key", user.ClientKey, "client-key-data", user.ClientCertificate == "" && len(user.ClientCertificateData) == 0},
		{"tokenFile", user.TokenFile, "token", user.Token != ""},
	} {
		if file.path != "" && !file.ignored && !isReadable(file.path) {
			return fmt.Errorf("`kubeconfig`: %s is not the path of a readable file: correct it, or give the contents as %s", file.field, file.inline)
		}
	}
	return nil
}

// isURL is also false where a "/" or a "#" in the password has made part of it the host or the path.
func isURL(text string, schemes ...string) bool {
	u, err := url.Parse(text)
	return err == nil && slices.Contains(schemes, u.Scheme) && !strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") && u.Host != ""
}

func isReadable(path string) bool {
	file, err := os.Open(path)
	return err == nil && file.Close() == nil
}

// moveUserinfo takes credentials out of the server's URL, which every failed request quotes.
// As in net/http, they win over a token.
func moveUserinfo(config *rest.Config) {
	server, err := url.Parse(config.Host)
	if err != nil || server.User == nil {
		return
	}
	config.Username = server.User.Username()
	config.Password, _ = server.User.Password()
	config.BearerToken, config.BearerTokenFile = "", ""
	server.User = nil
	config.Host = server.String()
}
