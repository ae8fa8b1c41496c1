package ami

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

func june(day int) time.Time { return time.Date(2025, time.June, day, 12, 0, 0, 0, time.UTC) }

func TestCutoff(t *testing.T) {
	endOfTenth := time.Date(2025, time.June, 10, 23, 59, 59, 999999999, time.UTC)
	for _, tc := range []struct {
		minAge, asOf string
		want         time.Time
	}{
		{"7d", "", june(23)},
		{"48h", "", june(28)},
		{"0s", "", june(30)},
		{"", "2025-06-10", endOfTenth},
		{"", "2025-06-10T14:00:00+02:00", june(10)},
		{"", "2030-01-01", june(30)},
		{"7d", "2025-06-10", endOfTenth},
		{"25d", "2025-06-10", june(5)},
	} {
		cutoff, err := Cutoff(tc.minAge, tc.asOf, june(30))
		require.NoError(t, err)
		assert.Equal(t, tc.want, cutoff.UTC(), tc)
	}
	for _, bad := range []string{"7", "-1h", "-1d", "d", "1.5d", "a week", "999999d"} {
		_, err := Cutoff(bad, "", june(30))
		assert.ErrorContains(t, err, fmt.Sprintf("minAge: %q is not an age", bad))
	}
	for _, bad := range []string{"20250610", "2025-02-30", "10/06/2025", "2025-06-10T12:00:00"} {
		_, err := Cutoff("", bad, june(30))
		assert.ErrorContains(t, err, fmt.Sprintf("asOf: %q is not a date", bad))
	}
}

// catalog is AWS's, in memory.
type catalog struct {
	parameters []cloud.Parameter
	images     []cloud.Image
	imageErr   error
}

func (c *catalog) set(name, value string, at time.Time) {
	c.parameters = slices.Insert(c.parameters, 0, cloud.Parameter{Name: name, Value: value, Modified: at})
}

func (c *catalog) Parameter(_ context.Context, name string) (string, error) {
	if i := slices.IndexFunc(c.parameters, func(p cloud.Parameter) bool { return p.Name == name }); i >= 0 {
		return c.parameters[i].Value, nil
	}
	return "", errNotFound
}

func (c *catalog) Parameters(_ context.Context, folder string, recursive bool) ([]cloud.Parameter, error) {
	return slices.DeleteFunc(slices.Clone(c.parameters), func(p cloud.Parameter) bool {
		return !strings.HasPrefix(p.Name, folder+"/") || !recursive && path.Dir(p.Name) != folder
	}), nil
}

func (c *catalog) AmazonImages(_ context.Context, pattern string) ([]cloud.Image, error) {
	return slices.DeleteFunc(slices.Clone(c.images), func(i cloud.Image) bool { return !strings.HasPrefix(i.Name, strings.TrimSuffix(pattern, "*")) }), nil
}

func (c *catalog) Image(_ context.Context, id string) (cloud.Image, error) {
	if i := slices.IndexFunc(c.images, func(i cloud.Image) bool { return i.ID == id }); i >= 0 {
		return c.images[i], c.imageErr
	}
	return cloud.Image{}, cloud.ErrNotFound
}

// publish does what AWS does for a release of the type's family, and recommends it.
func (c *catalog) publish(amiType, version string, at time.Time) {
	versionParameter, imageParameter, _ := parameters(amiType, "1.32")
	recommended, image := path.Dir(imageParameter), cloud.Image{ID: "ami-" + version, Created: at}
	document := fmt.Sprintf(`{"image_id": %q, "release_version": %q}`, image.ID, version)
	c.set(versionParameter, version, at)
	c.set(imageParameter, image.ID, at)
	switch Family(amiType) {
	case Windows:
		image.Name = path.Base(recommended) + strings.TrimPrefix(version, "1.32")
		c.set(recommended, document, at)
	case Bottlerocket:
		short, _, _ := strings.Cut(version, "-")
		c.set(path.Join(recommended, "..", version, "image_id"), image.ID, at)
		c.set(path.Join(recommended, "..", short, "image_id"), image.ID, at)
	default:
		c.set(recommended, document, at)
		c.set(path.Join(recommended, "..", "amazon-eks-node-"+version), document, at)
	}
	c.images = append(c.images, image)
}

func TestPublishedBy(t *testing.T) {
	for amiType, versions := range map[string][]string{
		"AL2_x86_64":               {"1.32.9-20250601", "1.32.10-20250610", "1.32.10-20250620"},
		"AL2023_ARM_64_STANDARD":   {"1.32.9-20250601", "1.32.10-20250610", "1.32.10-20250620"},
		"BOTTLEROCKET_x86_64":      {"1.9.0-ffffffff", "1.10.0-20991231", "1.10.1-0000000a"},
		"WINDOWS_CORE_2022_x86_64": {"1.32-2025.06.01", "1.32-2025.06.10", "1.32-2025.06.20"},
	} {
		t.Run(amiType, func(t *testing.T) {
			c := &catalog{}
			for i, day := range []int{1, 10, 20} {
				c.publish(amiType, versions[i], june(day))
			}
			by := func(cutoff time.Time) (Release, error) {
				return PublishedBy(t.Context(), c, amiType, "1.32", cutoff, june(30))
			}
			expect := func(cutoff time.Time, version, why string) {
				t.Helper()
				release, err := by(cutoff)
				require.NoError(t, err, why)
				assert.Equal(t, Release{Version: version, ImageID: "ami-" + version}, release, why)
			}
			expect(june(30), versions[2], "the recommended one is old enough")
			expect(june(10), versions[1], "published at the cutoff")
			expect(june(10).Add(-time.Second), versions[0], "just before it")
			_, err := by(june(0))
			assert.ErrorContains(t, err, "lower minAge or move asOf later: "+versions[0]+" came out on 2025-06-01")

			release, err := PublishedBy(t.Context(), c, amiType, "1.32", june(30), june(30), versions[2], versions[1])
			require.NoError(t, err)
			assert.Equal(t, versions[0], release.Version, "the later two are excluded")
			require.NoError(t, CheckExclusions(amiType, versions))
			assert.ErrorContains(t, CheckExclusions(amiType, []string{versions[0], "v20250620"}), `exclude[1]: "v20250620" is not how`)

			c.images[1].Deprecated = june(31)
			expect(june(15), versions[1], "a deprecation that lies ahead")
			c.images[1].Deprecated = june(11)
			expect(june(15), versions[0], "a deprecated image is passed over")

			c.publish(amiType, versions[0], june(25))
			expect(june(30), versions[0], "AWS has gone back to an older release")

			c.imageErr = cloud.ErrDenied
			_, err = by(june(30))
			assert.ErrorIs(t, err, cloud.ErrDenied)
		})
	}
}

func TestPublishedByWithNothingToOffer(t *testing.T) {
	const amiType = "AL2_x86_64"
	c := &catalog{}
	c.publish(amiType, "1.32.0-20250601", june(1))

	c.images = nil
	_, err := PublishedBy(t.Context(), c, amiType, "1.32", june(30), june(30))
	assert.ErrorContains(t, err, "every image is deprecated, gone or excluded")

	c.parameters = c.parameters[1:]
	_, err = PublishedBy(t.Context(), c, amiType, "1.32", june(30), june(30))
	assert.EqualError(t, err, "AWS lists no dated release of AL2_x86_64 for Kubernetes 1.32 in this region; remove minAge and asOf")

	_, err = PublishedBy(t.Context(), c, "CUSTOM", "1.32", june(30), june(30))
	assert.ErrorContains(t, err, "amiType: AWS recommends no release")
}
