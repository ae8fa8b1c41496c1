package advice

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
)

const (
	lastKubernetesWithAL2 = "1.32"
	firstCNIForAL2023     = "1.16.2"
)

func al2023Successor(amiType string) string {
	return cmp.Or(map[string]string{
		"AL2_x86_64":     "AL2023_x86_64_STANDARD",
		"AL2_ARM_64":     "AL2023_ARM_64_STANDARD",
		"AL2_x86_64_GPU": "AL2023_x86_64_NVIDIA (AL2023_x86_64_NEURON for inf and trn instances)",
	}[amiType], "an AL2023 type")
}

func (s subject) al2PastItsEnd() []Finding {
	kubernetes := s.Version
	if s.Creating && !Older(s.ClusterVersion, kubernetes) {
		kubernetes = cmp.Or(s.ClusterVersion, kubernetes)
	}
	if s.family() != ami.AL2 || !Older(lastKubernetesWithAL2, kubernetes) {
		return nil
	}
	const ended = "AL2 ends at Kubernetes " + lastKubernetesWithAL2 + ", and this group would run %s; "
	successor := al2023Successor(s.AMIType)
	if s.AMITypeKept {
		return refusal("amiType", "it is unset, which keeps the %s that runs, but "+ended+"set it to %s", s.AMIType, kubernetes, successor)
	}
	return refusal("amiType", ended+"use %s", kubernetes, successor)
}

func (s subject) versionOtherThanClusters() []Finding {
	if s.hasCustomAMI() {
		return nil
	}
	return s.mustMatchCluster("version", s.Version, "set it to the cluster's version, or remove it")
}

// mustMatchCluster applies EKS's rule that a new group starts at its cluster's version. A version
// that is ahead may yet be right: a preview sees the cluster before the same run upgrades it.
func (s subject) mustMatchCluster(property, kubernetes, fix string) []Finding {
	const rule = "a new group must run its cluster's Kubernetes version, %s, not %s; "
	switch {
	case s.Creating && Older(kubernetes, s.ClusterVersion):
		return refusal(property, rule+"%s", s.ClusterVersion, kubernetes, fix)
	case s.Creating && Older(s.ClusterVersion, kubernetes):
		return warning(property, rule+"unless this run upgrades the cluster first, %s", s.ClusterVersion, kubernetes, fix)
	default:
		return nil
	}
}

// releaseFormat is how one OS names its releases. The pattern's group, if any, is the Kubernetes version.
type releaseFormat struct {
	os       string
	families []ami.OSFamily
	pattern  *regexp.Regexp
	example  string
}

var (
	amazonLinuxRelease  = regexp.MustCompile(`^(\d+\.\d+)\.\d+-20\d\d[01]\d[0-3]\d$`)
	bottlerocketRelease = regexp.MustCompile(`^\d+\.\d+\.\d+-[0-9a-f]{8}$`)
	windowsRelease      = regexp.MustCompile(`^(\d+\.\d+)-\d{4}\.\d\d\.\d\d$`)
)

// releaseFormats has Amazon Linux first, because its date would also pass for Bottlerocket's hash.
func releaseFormats() []releaseFormat {
	return []releaseFormat{
		{"Amazon Linux", []ami.OSFamily{ami.AL2, ami.AL2023}, amazonLinuxRelease, "1.32.0-20250103"},
		{"Bottlerocket", []ami.OSFamily{ami.Bottlerocket}, bottlerocketRelease, "1.34.0-18d04e52"},
		{"Windows", []ami.OSFamily{ami.Windows}, windowsRelease, "1.32-2025.01.15"},
	}
}

// formatFor returns the format of an OS's releases, or nil if it is not known.
func formatFor(family ami.OSFamily) *releaseFormat {
	for _, format := range releaseFormats() {
		if slices.Contains(format.families, family) {
			return &format
		}
	}
	return nil
}

// formatOf returns the format of a release and the Kubernetes version in it, as far as it can tell.
func formatOf(release string) (format *releaseFormat, kubernetes string) {
	for _, format := range releaseFormats() {
		if m := format.pattern.FindStringSubmatch(release); m != nil {
			return &format, strings.Join(m[1:], "")
		}
	}
	return nil, ""
}

func (s subject) wrongRelease() []Finding {
	const property, fix = "releaseVersion", "take it from getRecommendedRelease, or remove it"
	release := s.ReleaseVersion
	if release == "" || s.hasCustomAMI() {
		return nil
	}
	if bare, found := strings.CutPrefix(release, "v"); found {
		if format, _ := formatOf(bare); format != nil {
			return refusal(property, `EKS takes no leading "v"; write %q`, bare)
		}
		return refusal(property, `EKS takes no leading "v"; %s`, fix)
	}

	want := formatFor(s.family())
	got, kubernetes := formatOf(release)
	switch {
	case want != nil && got == nil:
		return warning(property, "%q does not look like a release of %s, such as %s; %s", release, want.os, want.example, fix)
	case want != nil && got.pattern != want.pattern:
		return refusal(property, "%q is a release of %s, but amiType is %s; %s", release, got.os, s.AMIType, fix)
	case Older(kubernetes, s.Version) || Older(s.Version, kubernetes):
		return refusal(property, "%q is for Kubernetes %s, but version is %s; %s", release, kubernetes, s.Version, fix)
	case s.Version == "":
		return s.mustMatchCluster(property, kubernetes, fix)
	default:
		return nil
	}
}

// cniTag finds the version in an image such as amazon-k8s-cni:v1.15.1-eksbuild.1@sha256:….
var cniTag = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)[^/]*$`)

// CheckCNI looks at the image of the aws-node DaemonSet. It is the one check that needs the cluster.
func CheckCNI(group Group, image string) []Finding {
	m := cniTag.FindStringSubmatch(image)
	if ami.Family(group.AMIType) != ami.AL2023 || m == nil || !Older(m[1], firstCNIForAL2023) {
		return nil
	}
	return warning("amiType", "AL2023 needs VPC CNI %s or later, and the cluster runs %s; upgrade the vpc-cni add-on first",
		firstCNIForAL2023, m[1])
}

// Older reports whether a is known to come before b.
func Older(a, b string) bool {
	first, errA := version.ParseGeneric(a)
	second, errB := version.ParseGeneric(b)
	return errA == nil && errB == nil && first.LessThan(second)
}
