package userdata

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

const afterJoinPath = "/etc/eks/after-join"

// afterJoinUnit runs afterJoin on AL2023, where the kubelet starts only once cloud-init has run
// every script. It is started but not enabled, so that like user data it runs on the first boot only.
//
// It must not pull nodeadm-run in, which is queued by then anyway. That unit requires nodeadm-config, which
// has finished and so would run again, over whatever beforeJoin changed.
const afterJoinUnit = `[Unit]
Description=Run the afterJoin script
After=nodeadm-run.service

[Service]
Type=oneshot
ExecStartPre=/bin/sh -c '! systemctl is-failed --quiet nodeadm-config.service nodeadm-run.service'
ExecStart=` + afterJoinPath + "\n"

func renderAL2(s Spec) (string, error) {
	parts := beforeJoinParts(s)
	if s.CustomAMI {
		commands := []string{bootstrapCommand(s)}
		if s.AfterJoin != "" {
			commands = append(commands, installAfterJoin(s), afterJoinPath)
		}
		parts = append(parts, scriptPart(bashScript(commands...)))
	}
	return multipart(parts), nil
}

func renderAL2023(s Spec) (string, error) {
	var parts []part
	if s.CustomAMI || len(s.KubeletArgs) > 0 {
		parts = append(parts, nodeConfigPart(generatedNodeConfig(s)))
	}
	if s.NodeConfig != "" {
		if err := validateNodeConfig(s.NodeConfig); err != nil {
			return "", fmt.Errorf("nodeConfig: %w", err)
		}
		parts = append(parts, nodeConfigPart(s.NodeConfig))
	}
	parts = append(parts, beforeJoinParts(s)...)
	if s.AfterJoin != "" {
		parts = append(parts, scriptPart(bashScript(
			installAfterJoin(s),
			writeFile("/etc/systemd/system/after-join.service", afterJoinUnit),
			"systemctl daemon-reload",
			"systemctl start --no-block after-join.service",
		)))
	}
	return multipart(parts), nil
}

// beforeJoinParts gives the script a part of its own, so that its exit or its shell options cannot
// keep the node from joining.
func beforeJoinParts(s Spec) []part {
	if s.BeforeJoin == "" {
		return nil
	}
	return []part{scriptPart(withInterpreter(s.BeforeJoin))}
}

func installAfterJoin(s Spec) string {
	return writeFile(afterJoinPath, withInterpreter(s.AfterJoin)) + "\nchmod 700 " + afterJoinPath
}

func bootstrapCommand(s Spec) string {
	words := []string{
		"/etc/eks/bootstrap.sh", s.Cluster.Name,
		"--apiserver-endpoint", s.Cluster.Endpoint,
		"--b64-cluster-ca", s.Cluster.CertificateAuthority,
	}
	if dns := s.Cluster.dnsIP(); dns.Is4() {
		words = append(words, "--dns-cluster-ip", dns.String())
	} else {
		words = append(words, "--ip-family", "ipv6", "--service-ipv6-cidr", s.Cluster.ServiceCIDR)
	}
	if len(s.KubeletArgs) > 0 {
		words = append(words, "--kubelet-extra-args", strings.Join(s.KubeletArgs, " "))
	}
	return shellCommand(append(words, s.BootstrapArgs...))
}

// generatedNodeConfig is written without a YAML library, whose next version might fold or quote
// differently. Every escape that %+q produces means the same in YAML.
func generatedNodeConfig(s Spec) string {
	var doc strings.Builder
	doc.WriteString("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n")
	if c := s.Cluster; s.CustomAMI {
		fmt.Fprintf(&doc, "  cluster:\n    name: %+q\n    apiServerEndpoint: %+q\n    certificateAuthority: %+q\n    cidr: %+q\n",
			c.Name, c.Endpoint, c.CertificateAuthority, c.ServiceCIDR)
	}
	if len(s.KubeletArgs) > 0 {
		doc.WriteString("  kubelet:\n    flags:\n")
		for _, flag := range s.KubeletArgs {
			fmt.Fprintf(&doc, "      - %+q\n", flag)
		}
	}
	return doc.String()
}

var documentStart = regexp.MustCompile(`^(\s*#.*\n)*\s*---\s`)

func validateNodeConfig(document string) error {
	if hasBoundaryLikeLine(documentStart.ReplaceAllString(document, " ")) {
		return errors.New(`a line that starts with "--" would end the document; give one document, and indent its text`)
	}
	var config struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	}
	if err := yaml.Unmarshal([]byte(document), &config); err != nil {
		return fmt.Errorf("it is not a YAML mapping: %w", err)
	}
	if config.Kind != "NodeConfig" || !strings.HasPrefix(config.APIVersion, "node.eks.aws/") {
		return errors.New(`start it with "apiVersion: node.eks.aws/v1alpha1" and "kind: NodeConfig"`)
	}
	return nil
}
