package userdata

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

func renderWindows(s Spec) (string, error) {
	var lines []string
	if s.BeforeJoin != "" {
		lines = append(lines, runScript("before-join", s.BeforeJoin))
	}
	if s.CustomAMI {
		if s.Cluster.dnsIP().Is6() {
			return "", errors.New("clusterServiceCidr: Windows nodes cannot join an IPv6 cluster; use an IPv4 one")
		}
		lines = append(lines, startBootstrap(s))
	}
	if s.AfterJoin != "" {
		lines = append(lines, "if ($?) {", runScript("after-join", s.AfterJoin), "}")
	}
	if len(lines) == 0 {
		return "", nil
	}
	return "<powershell>\n" + strings.Join(lines, "\n") + "\n</powershell>\n", nil
}

// runScript runs the user's script from a file of its own, so that neither its exit nor a
// </powershell> in it ends ours. Windows PowerShell reads a file as UTF-8 only after a byte order mark.
func runScript(name, script string) string {
	path := fmt.Sprintf(`"$env:ProgramData\eks-%s.ps1"`, name)
	contents := "\ufeff" + strings.TrimPrefix(script, "\ufeff")
	return fmt.Sprintf("[IO.File]::WriteAllBytes(%s, %s)\n& %[1]s", path, powerShellBytes(contents))
}

var parameterName = regexp.MustCompile(`^-[A-Za-z][0-9A-Za-z]*$`)

func startBootstrap(s Spec) string {
	args := []string{
		"-EKSClusterName", s.Cluster.Name,
		"-APIServerEndpoint", s.Cluster.Endpoint,
		"-Base64ClusterCA", s.Cluster.CertificateAuthority,
		"-ServiceCIDR", s.Cluster.ServiceCIDR,
	}
	// PowerShell refuses a parameter that is given twice.
	if !strings.Contains(strings.ToLower(strings.Join(s.BootstrapArgs, " ")), "-dnsclusterip") {
		args = append(args, "-DNSClusterIP", s.Cluster.dnsIP().String())
	}
	if len(s.KubeletArgs) > 0 {
		args = append(args, "-KubeletExtraArgs", strings.Join(s.KubeletArgs, " "))
	}

	words := []string{`& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"`}
	for _, arg := range append(args, s.BootstrapArgs...) {
		if !parameterName.MatchString(arg) {
			arg = powerShellString(arg)
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}

// powerShellString is an expression whose value is text. Anything that could be taken for a tag,
// or for one of the curly quotes that PowerShell accepts, goes in base64.
func powerShellString(text string) string {
	if isPlainASCII(text) && !strings.ContainsAny(text, "<\n") {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return "([Text.Encoding]::UTF8.GetString(" + powerShellBytes(text) + "))"
}

func powerShellBytes(text string) string {
	return "[Convert]::FromBase64String('" + base64.StdEncoding.EncodeToString([]byte(text)) + "')"
}
