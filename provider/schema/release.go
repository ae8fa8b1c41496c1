package schema

import (
	_ "embed" // for the files below
	"strings"

	middleware "github.com/pulumi/pulumi-go-provider/middleware/schema"
)

// repository is empty in git. `make stamp` writes the URL of the repository that a release is made in.
//
//go:embed REPOSITORY
var repository string

// stamped adds the addresses of a release.
func stamped(metadata middleware.Metadata, version string) middleware.Metadata {
	if url := strings.TrimSpace(repository); url != "" {
		metadata.Repository, metadata.Homepage = url, url
		metadata.PluginDownloadURL = url + "/releases/download/v" + version
		metadata.LogoURL = url + "/raw/v" + version + "/docs/logo.svg"
	}
	return metadata
}

// These end the components' descriptions, in the form that the Pulumi Registry shows.
var (
	//go:embed examples/node_group.md
	nodeGroupExamples string
	//go:embed examples/auto_scaling_group.md
	autoScalingGroupExamples string
)
