// Package userdata writes the user data that makes an EC2 instance an EKS node.
//
// The bytes are part of the interface: different user data is a new launch template version, and
// that replaces every node. A change to a golden file in testdata needs an upgrade step in CHANGELOG.md.
package userdata

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
)

// maxSize is EC2's limit on user data, before base64.
const maxSize = 16 << 10

// Spec is what a node should do when it first boots. Its fields are the properties of
// getNodeUserData, which is how errors name them.
type Spec struct {
	AMIType string
	// CustomAMI means that EKS merges in no user data of its own, so ours has to join Cluster.
	CustomAMI bool
	Cluster   Cluster

	BeforeJoin, AfterJoin      string
	KubeletArgs, BootstrapArgs []string
	NodeConfig                 string
	BottlerocketSettings       string
}

// Render returns the user data for spec, not yet in base64. It is empty if spec asks for nothing.
func Render(spec Spec) ([]byte, error) {
	render := rendererFor(ami.Family(spec.AMIType))
	if render == nil {
		return nil, fmt.Errorf("amiType: %q does not say which OS the node runs; name a type such as "+
			"AL2023_x86_64_STANDARD, and for an image of your own, the type it was built from with customAmi: true", spec.AMIType)
	}
	if err := spec.validate(); err != nil {
		return nil, err
	}
	text, err := render(spec)
	if err != nil {
		return nil, err
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("the user data is %d bytes and EC2 takes %d; shorten beforeJoin or afterJoin, "+
			"or have them download the rest", len(text), maxSize)
	}
	return []byte(text), nil
}

// rendererFor returns nil for an OS that is not known.
func rendererFor(family ami.OSFamily) func(Spec) (string, error) {
	return map[ami.OSFamily]func(Spec) (string, error){
		ami.AL2:          renderAL2,
		ami.AL2023:       renderAL2023,
		ami.Bottlerocket: renderBottlerocket,
		ami.Windows:      renderWindows,
	}[family]
}

// validate reports every input that cannot be honoured. No message quotes a script or an
// argument, which may be a secret.
func (s Spec) validate() error {
	errs := []error{s.Cluster.validate(s.CustomAMI)}
	for _, input := range []struct {
		property string
		values   []string
	}{
		{"beforeJoin", ifSet(s.BeforeJoin)},
		{"afterJoin", ifSet(s.AfterJoin)},
		{"kubeletArgs", s.KubeletArgs},
		{"bootstrapArgs", s.BootstrapArgs},
		{"nodeConfig", ifSet(s.NodeConfig)},
		{"bottlerocketSettings", ifSet(s.BottlerocketSettings)},
	} {
		if len(input.values) == 0 {
			continue
		}
		if reason := s.whyUnsupported(input.property); reason != "" {
			errs = append(errs, fmt.Errorf("%s: %s", input.property, reason))
		} else if slices.ContainsFunc(input.values, isBinary) {
			errs = append(errs, fmt.Errorf("%s: it holds a NUL or is not UTF-8; put binary data in base64", input.property))
		}
	}
	if i := slices.IndexFunc(s.KubeletArgs, isNotOneWord); i >= 0 {
		errs = append(errs, fmt.Errorf("kubeletArgs[%d]: the node joins these flags and splits them again, so one cannot be "+
			"empty or hold a space, a quote or a backslash; write one flag an item, like --max-pods=58", i))
	}
	if len(s.KubeletArgs) > 0 && slices.ContainsFunc(s.BootstrapArgs, setsKubeletArgs) {
		errs = append(errs, errors.New("bootstrapArgs: its kubelet arguments would replace kubeletArgs; move them there"))
	}
	return errors.Join(errs...)
}

// whyUnsupported says why this OS cannot honour a property and what to do instead, or "" if it can.
func (s Spec) whyUnsupported(property string) string {
	family := ami.Family(s.AMIType)
	switch {
	case property == "nodeConfig":
		if family != ami.AL2023 {
			return fmt.Sprintf("only AL2023 reads a NodeConfig; remove it for %s", family)
		}
	case property == "bottlerocketSettings":
		if family != ami.Bottlerocket {
			return fmt.Sprintf("only Bottlerocket reads these; remove them for %s", family)
		}
	case family == ami.Bottlerocket:
		return "Bottlerocket has no shell and takes no flags; in bottlerocketSettings, use settings.kubernetes " +
			"for the kubelet and settings.bootstrap-containers for scripts"
	case family == ami.AL2023:
		if property == "bootstrapArgs" {
			return "AL2023 has no bootstrap script; use kubeletArgs or nodeConfig"
		}
	case !s.CustomAMI && property != "beforeJoin":
		return fmt.Sprintf("EKS joins %s nodes itself, after your user data has run; to take that over, set the launch "+
			"template's imageId (getRecommendedRelease has one) and customAmi: true", family)
	}
	return ""
}

func ifSet(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

func isBinary(text string) bool {
	return !utf8.ValidString(text) || strings.ContainsRune(text, 0)
}

func isNotOneWord(flag string) bool {
	return flag == "" || strings.ContainsAny(flag, `'"\`) ||
		strings.ContainsFunc(flag, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

func setsKubeletArgs(arg string) bool {
	return arg == "--kubelet-extra-args" || strings.EqualFold(arg, "-KubeletExtraArgs")
}
