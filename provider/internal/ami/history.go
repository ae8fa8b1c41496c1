package ami

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
)

// A Catalog is where AWS publishes its releases. A *cloud.Account is one.
type Catalog interface {
	Parameter(ctx context.Context, name string) (string, error)
	Parameters(ctx context.Context, path string, recursive bool) ([]cloud.Parameter, error)
	AmazonImages(ctx context.Context, pattern string) ([]cloud.Image, error)
	Image(ctx context.Context, id string) (cloud.Image, error)
}

// A publication is a release, and when it appeared in the region.
type publication struct {
	Release
	at time.Time
}

// PublishedBy returns the newest release that was published by cutoff, that AWS stands by now, and that is not excluded.
// AWS takes a release back by recommending an older one again, and by deprecating its image.
func PublishedBy(ctx context.Context, catalog Catalog, amiType, kubernetesVersion string, cutoff, now time.Time, exclude ...string) (Release, error) {
	recommended, err := Recommended(ctx, catalog.Parameter, amiType, kubernetesVersion)
	if err != nil {
		return Release{}, err
	}
	subject := fmt.Sprintf("%s for Kubernetes %s", amiType, kubernetesVersion)
	all, err := history(ctx, catalog, amiType, kubernetesVersion)
	if err != nil {
		return Release{}, fmt.Errorf("listing the releases of %s, for minAge or asOf: %w", subject, err)
	}
	family := Family(amiType)
	all = slices.DeleteFunc(all, func(p publication) bool {
		return p.ImageID == "" || p.at.IsZero() || family.rank(p.Release) == nil || family.compare(p.Release, recommended) > 0
	})
	if len(all) == 0 {
		return Release{}, fmt.Errorf("AWS lists no dated release of %s in this region; remove minAge and asOf", subject)
	}
	slices.SortStableFunc(all, func(a, b publication) int { return family.compare(b.Release, a.Release) })

	var earliest publication // of those that came too late
	for _, p := range all {
		if slices.Contains(exclude, p.Version) {
			continue
		}
		if p.at.After(cutoff) {
			earliest = p
			continue
		}
		switch image, err := catalog.Image(ctx, p.ImageID); {
		case errors.Is(err, cloud.ErrNotFound):
		case err != nil:
			return Release{}, fmt.Errorf("checking that release %s is not deprecated, for minAge or asOf: %w", p.Version, err)
		case image.Deprecated.IsZero() || image.Deprecated.After(now):
			return p.Release, nil
		}
	}
	none := fmt.Sprintf("AWS offers no release of %s that was published by %s", subject, cutoff.UTC().Format(time.RFC3339))
	if earliest.Version == "" {
		return Release{}, fmt.Errorf("%s: every image is deprecated, gone or excluded; use a newer kubernetesVersion or amiType", none)
	}
	return Release{}, fmt.Errorf("%s; lower minAge or move asOf later: %s came out on %s", none, earliest.Version, earliest.at.UTC().Format(time.DateOnly))
}

// CheckExclusions refuses one that could match no release, since the release that it means would then be taken.
func CheckExclusions(amiType string, exclude []string) error {
	for i, version := range exclude {
		if Family(amiType).rank(Release{Version: version}) == nil {
			return fmt.Errorf("exclude[%d]: %.60q is not how a release of %s is written; copy it from a group's releaseVersion", i, version, amiType)
		}
	}
	return nil
}

// history lists the releases in no order. Public SSM parameters have no history of their own, so each
// family has its way.
func history(ctx context.Context, catalog Catalog, amiType, kubernetesVersion string) ([]publication, error) {
	_, recommendedImage, _ := parameters(amiType, kubernetesVersion)
	recommended := path.Dir(recommendedImage)
	switch Family(amiType) {
	case Windows:
		return windowsHistory(ctx, catalog, path.Base(recommended), kubernetesVersion)
	case Bottlerocket:
		return bottlerocketHistory(ctx, catalog, recommended)
	default:
		return amazonLinuxHistory(ctx, catalog, recommended)
	}
}

// amazonLinuxHistory reads the JSON parameter that each release has beside the recommended one.
func amazonLinuxHistory(ctx context.Context, catalog Catalog, recommended string) ([]publication, error) {
	listed, err := catalog.Parameters(ctx, path.Dir(recommended), false)
	var all []publication
	for _, p := range listed {
		var release struct {
			Version string `json:"release_version"`
			ImageID string `json:"image_id"`
		}
		if p.Name != recommended && json.Unmarshal([]byte(p.Value), &release) == nil {
			all = append(all, publication{Release(release), p.Modified})
		}
	}
	return all, err
}

// bottlerocketHistory reads the folders beside the latest one, each of which is named for a release.
func bottlerocketHistory(ctx context.Context, catalog Catalog, latest string) ([]publication, error) {
	listed, err := catalog.Parameters(ctx, path.Dir(latest), true)
	var all []publication
	for _, p := range listed {
		if path.Base(p.Name) == "image_id" {
			all = append(all, publication{Release{Version: path.Base(path.Dir(p.Name)), ImageID: p.Value}, p.Modified})
		}
	}
	return all, err
}

// windowsHistory asks EC2, since SSM has only the latest. An image's name ends in its release.
func windowsHistory(ctx context.Context, catalog Catalog, series, kubernetesVersion string) ([]publication, error) {
	images, err := catalog.AmazonImages(ctx, series+"-*")
	var all []publication
	for _, image := range images {
		all = append(all, publication{Release{Version: kubernetesVersion + strings.TrimPrefix(image.Name, series), ImageID: image.ID}, image.Created})
	}
	return all, err
}

// These capture the numbers that put a family's releases in order. EKS requires Bottlerocket's commit.
var (
	amazonLinuxRelease  = regexp.MustCompile(`^\d+\.\d+\.\d+-(\d{8})$`)
	bottlerocketRelease = regexp.MustCompile(`^(\d+)\.(\d+)\.(\d+)-[0-9a-f]{7,8}$`)
	windowsRelease      = regexp.MustCompile(`^\d+\.\d+-(\d{4})[.-](\d\d)[.-](\d\d)$`)
)

// rank is nil for what is not a release of the family.
func (f OSFamily) rank(r Release) (numbers []int) {
	format := cmp.Or(map[OSFamily]*regexp.Regexp{Bottlerocket: bottlerocketRelease, Windows: windowsRelease}[f], amazonLinuxRelease)
	for _, captured := range format.FindStringSubmatch(r.Version) {
		if n, err := strconv.Atoi(captured); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (f OSFamily) compare(a, b Release) int { return slices.Compare(f.rank(a), f.rank(b)) }
