package userdata

import (
	"errors"
	"fmt"

	"github.com/BurntSushi/toml"
)

func renderBottlerocket(s Spec) (string, error) {
	document := map[string]any{}
	if _, err := toml.Decode(s.BottlerocketSettings, &document); err != nil {
		return "", fmt.Errorf("bottlerocketSettings: it is not TOML: %w", err)
	}
	settings, ok := subtable(document, "settings")
	if !ok || len(document) > 1 {
		return "", errors.New("bottlerocketSettings: put everything under the settings table, like [settings.kubernetes]")
	}
	if !s.CustomAMI {
		// EKS's merge reads only some of TOML's forms, so the user's choice of form stands.
		return s.BottlerocketSettings, nil
	}

	kubernetes, ok := subtable(settings, "kubernetes")
	if !ok {
		return "", errors.New("bottlerocketSettings: settings.kubernetes must be a table")
	}
	for _, setting := range []struct{ key, property, value string }{
		{"cluster-name", "clusterName", s.Cluster.Name},
		{"api-server", "clusterEndpoint", s.Cluster.Endpoint},
		{"cluster-certificate", "clusterCertificateAuthority", s.Cluster.CertificateAuthority},
	} {
		if _, taken := kubernetes[setting.key]; taken {
			return "", fmt.Errorf("bottlerocketSettings: settings.kubernetes.%s comes from %s; remove it", setting.key, setting.property)
		}
		kubernetes[setting.key] = setting.value
	}
	if _, chosen := kubernetes["cluster-dns-ip"]; !chosen {
		kubernetes["cluster-dns-ip"] = s.Cluster.dnsIP().String()
	}

	text, err := toml.Marshal(document)
	if err != nil {
		return "", fmt.Errorf("bottlerocketSettings: %w", err)
	}
	return string(text), nil
}

// subtable returns the table under key, which it adds if need be. It fails if key holds something else.
func subtable(table map[string]any, key string) (map[string]any, bool) {
	if _, present := table[key]; !present {
		table[key] = map[string]any{}
	}
	sub, ok := table[key].(map[string]any)
	return sub, ok
}
