package ami

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// Release is one build of a node image.
type Release struct {
	// Version is what a node group takes as releaseVersion.
	Version string
	// ImageID is the AMI in the region that was asked.
	ImageID string
}

var (
	minorVersion     = regexp.MustCompile(`^\d+\.\d+$`)
	al2023Type       = regexp.MustCompile(`^AL2023_(?:x86_64|ARM_64)_([A-Z]+)$`)
	bottlerocketType = regexp.MustCompile(`^BOTTLEROCKET_(?:x86_64|ARM_64)((?:_[A-Z]+)*)$`)
	windowsType      = regexp.MustCompile(`^WINDOWS_(CORE|FULL)_(\d{4})_x86_64$`)
)

// Recommended returns the release that AWS recommends for amiType on a Kubernetes minor version.
// get returns the value of an SSM parameter.
func Recommended(
	ctx context.Context,
	get func(ctx context.Context, parameter string) (string, error),
	amiType, kubernetesVersion string,
) (Release, error) {
	if !minorVersion.MatchString(kubernetesVersion) {
		return Release{}, fmt.Errorf(`kubernetesVersion: %q is not a minor version; write it like "1.33"`, kubernetesVersion)
	}
	versionParameter, imageParameter, ok := parameters(amiType, kubernetesVersion)
	if !ok {
		return Release{}, fmt.Errorf("amiType: AWS recommends no release for %q; name a type such as AL2023_x86_64_STANDARD", amiType)
	}

	read := func(parameter string) (string, error) {
		value, err := get(ctx, parameter)
		if err != nil {
			return "", fmt.Errorf("finding the release of %s for Kubernetes %s in SSM parameter %s: %w",
				amiType, kubernetesVersion, parameter, err)
		}
		return value, nil
	}
	version, err := read(versionParameter)
	if err != nil {
		return Release{}, err
	}
	if Family(amiType) == Windows {
		if version, ok = releaseVersionIn(version); !ok {
			return Release{}, fmt.Errorf("SSM parameter %s holds no release_version", versionParameter)
		}
	}
	imageID, err := read(imageParameter)
	if err != nil {
		return Release{}, err
	}
	return Release{Version: version, ImageID: imageID}, nil
}

// parameters names the public SSM parameters that hold a release's version and its image.
func parameters(amiType, kubernetes string) (version, image string, ok bool) {
	arch := map[string]string{"amd64": "x86_64", "arm64": "arm64"}[Arch(amiType)]

	variant := map[string]string{
		"AL2_x86_64":     "amazon-linux-2",
		"AL2_x86_64_GPU": "amazon-linux-2-gpu",
		"AL2_ARM_64":     "amazon-linux-2-arm64",
	}[amiType]
	if m := al2023Type.FindStringSubmatch(amiType); m != nil {
		variant = "amazon-linux-2023/" + arch + "/" + strings.ToLower(m[1])
	}
	if variant != "" {
		path := fmt.Sprintf("/aws/service/eks/optimized-ami/%s/%s/recommended", kubernetes, variant)
		return path + "/release_version", path + "/image_id", true
	}
	if m := bottlerocketType.FindStringSubmatch(amiType); m != nil {
		flavour := strings.ToLower(strings.ReplaceAll(m[1], "_", "-"))
		path := fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s%s/%s/latest", kubernetes, flavour, arch)
		return path + "/image_version", path + "/image_id", true
	}
	if m := windowsType.FindStringSubmatch(amiType); m != nil {
		edition := map[string]string{"CORE": "Core", "FULL": "Full"}[m[1]]
		path := fmt.Sprintf("/aws/service/ami-windows-latest/Windows_Server-%s-English-%s-EKS_Optimized-%s", m[2], edition, kubernetes)
		return path, path + "/image_id", true
	}
	return "", "", false
}

// releaseVersionIn reads the JSON that Windows publishes in place of a parameter for the version.
func releaseVersionIn(document string) (string, bool) {
	var release struct {
		Version string `json:"release_version"`
	}
	err := json.Unmarshal([]byte(document), &release)
	return release.Version, err == nil && release.Version != ""
}
