package ami

import (
	"context"
	"errors"
	"testing"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMeaning(t *testing.T) {
	for _, tc := range []struct {
		amiType  string
		family   OSFamily
		os, arch string
	}{
		{"AL2_x86_64_GPU", AL2, "linux", "amd64"},
		{"AL2_ARM_64", AL2, "linux", "arm64"},
		{"AL2023_x86_64_STANDARD", AL2023, "linux", "amd64"},
		{"AL2023_ARM_64_NVIDIA", AL2023, "linux", "arm64"},
		{"BOTTLEROCKET_ARM_64_NVIDIA_FIPS", Bottlerocket, "linux", "arm64"},
		{"WINDOWS_FULL_2025_x86_64", Windows, "windows", "amd64"},
		{"AL2027_ARM_64_STANDARD", Custom, "", "arm64"},
		{"AL2023", Custom, "", ""},
		{"CUSTOM", Custom, "", ""},
		{"", Custom, "", ""},
	} {
		assert.Equal(t, tc.family, Family(tc.amiType), tc.amiType)
		assert.Equal(t, tc.os, OS(tc.amiType), tc.amiType)
		assert.Equal(t, tc.arch, Arch(tc.amiType), tc.amiType)
	}
}

func TestEveryTypeInTheEKSAPIHasParametersOfItsOwn(t *testing.T) {
	owners := map[string]ekstypes.AMITypes{}
	for _, amiType := range ekstypes.AMITypesCustom.Values() {
		if amiType == ekstypes.AMITypesCustom {
			continue
		}
		_, image, ok := parameters(string(amiType), "1.32")
		require.True(t, ok, amiType)
		assert.Empty(t, owners[image], "%s shares %s", amiType, image)
		owners[image] = amiType
	}
}

var errNotFound = errors.New("ParameterNotFound")

// ssm is a parameter store.
type ssm map[string]string

func (s ssm) get(_ context.Context, parameter string) (string, error) {
	value, ok := s[parameter]
	if !ok {
		return "", errNotFound
	}
	return value, nil
}

func TestRecommended(t *testing.T) {
	const (
		linux        = "/aws/service/eks/optimized-ami/1.32/"
		bottlerocket = "/aws/service/bottlerocket/aws-k8s-1.32"
	)
	for _, tc := range []struct{ amiType, path, versionName string }{
		{"AL2_x86_64", linux + "amazon-linux-2/recommended/", "release_version"},
		{"AL2_x86_64_GPU", linux + "amazon-linux-2-gpu/recommended/", "release_version"},
		{"AL2_ARM_64", linux + "amazon-linux-2-arm64/recommended/", "release_version"},
		{"AL2023_x86_64_NEURON", linux + "amazon-linux-2023/x86_64/neuron/recommended/", "release_version"},
		{"AL2023_ARM_64_STANDARD", linux + "amazon-linux-2023/arm64/standard/recommended/", "release_version"},
		{"BOTTLEROCKET_x86_64", bottlerocket + "/x86_64/latest/", "image_version"},
		{"BOTTLEROCKET_ARM_64_NVIDIA_FIPS", bottlerocket + "-nvidia-fips/arm64/latest/", "image_version"},
	} {
		store := ssm{tc.path + tc.versionName: "the-version", tc.path + "image_id": "ami-1"}
		release, err := Recommended(t.Context(), store.get, tc.amiType, "1.32")
		require.NoError(t, err)
		assert.Equal(t, Release{Version: "the-version", ImageID: "ami-1"}, release)
	}
}

func TestRecommendedForWindows(t *testing.T) {
	const path = "/aws/service/ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.32"
	store := ssm{path: `{"release_version": "1.32-2025.01.15"}`, path + "/image_id": "ami-1"}

	release, err := Recommended(t.Context(), store.get, "WINDOWS_CORE_2022_x86_64", "1.32")
	require.NoError(t, err)
	assert.Equal(t, Release{Version: "1.32-2025.01.15", ImageID: "ami-1"}, release)

	store[path] = "{}"
	_, err = Recommended(t.Context(), store.get, "WINDOWS_CORE_2022_x86_64", "1.32")
	assert.EqualError(t, err, "SSM parameter "+path+" holds no release_version")
}

func TestRecommendedErrors(t *testing.T) {
	_, err := Recommended(t.Context(), ssm{}.get, "CUSTOM", "1.32")
	assert.ErrorContains(t, err, `amiType: AWS recommends no release for "CUSTOM"`)

	_, err = Recommended(t.Context(), ssm{}.get, "AL2_x86_64", "v1.32.1")
	assert.ErrorContains(t, err, `kubernetesVersion: "v1.32.1" is not a minor version`)

	_, err = Recommended(t.Context(), ssm{}.get, "AL2_x86_64", "1.33")
	assert.ErrorIs(t, err, errNotFound)
	assert.ErrorContains(t, err, "AL2_x86_64 for Kubernetes 1.33")
}
