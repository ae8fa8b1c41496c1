package awssim

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Group is a managed node group, in the form that EKS sends, or else a self-managed one. Scaling is
// its Auto Scaling group's, which EKS reports with a lag.
type Group struct {
	Name           string            `json:"nodegroupName"`
	ARN            string            `json:"nodegroupArn"`
	ClusterName    string            `json:"clusterName"`
	Status         string            `json:"status"`
	CreatedAt      float64           `json:"createdAt"`
	Version        string            `json:"version"`
	ReleaseVersion string            `json:"releaseVersion"`
	AMIType        string            `json:"amiType"`
	CapacityType   string            `json:"capacityType"`
	NodeRole       string            `json:"nodeRole"`
	InstanceTypes  []string          `json:"instanceTypes,omitempty"`
	Subnets        []string          `json:"subnets"`
	DiskSize       int               `json:"diskSize,omitempty"`
	Scaling        Scaling           `json:"scalingConfig"`
	Labels         map[string]string `json:"labels,omitempty"`
	Taints         []Taint           `json:"taints,omitempty"`
	Tags           map[string]string `json:"tags"`
	LaunchTemplate *TemplateRef      `json:"launchTemplate,omitempty"`
	RemoteAccess   json.RawMessage   `json:"remoteAccess,omitempty"`
	UpdateConfig   json.RawMessage   `json:"updateConfig,omitempty"`
	RepairConfig   json.RawMessage   `json:"nodeRepairConfig,omitempty"`
	WarmPoolConfig json.RawMessage   `json:"warmPoolConfig,omitempty"`
	Resources      struct {
		AutoScalingGroups []named `json:"autoScalingGroups"`
	} `json:"resources"`
	Health struct {
		Issues []Issue `json:"issues"`
	} `json:"health"`

	// SelfManaged is a plain Auto Scaling group, of which EKS knows nothing. It has that group's name and tags.
	SelfManaged bool `json:"-"`
	// Nodes are the names of the group's nodes, oldest first.
	Nodes []string `json:"-"`
	// ASG is its Auto Scaling group, and ASGTags are the values of that group's tags.
	ASG     ASG               `json:"-"`
	ASGTags map[string]string `json:"-"`
}

// Scaling is a group's sizes.
type Scaling struct {
	Min     int `json:"minSize"`
	Max     int `json:"maxSize"`
	Desired int `json:"desiredSize"`
}

// A Taint has its effect spelled as EKS does, such as NO_SCHEDULE.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// A TemplateRef names one version of a launch template.
type TemplateRef struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// An Issue is why a group is unhealthy.
type Issue struct {
	Code        string   `json:"code"`
	Message     string   `json:"message"`
	ResourceIDs []string `json:"resourceIds"`
}

type named struct {
	Name string `json:"name"`
}

// AutoScalingGroup is the name of the group's Auto Scaling group.
func (g Group) AutoScalingGroup() string { return g.Resources.AutoScalingGroups[0].Name }

// group is a Group with what only the simulator knows.
type group struct {
	Group
	asg
	requestToken string
	template     TemplateVersion
	// noticed are the sizes that EKS knows of. It catches up at noticeAt.
	noticed  Scaling
	noticeAt time.Time
	// staleDesired is the desired size that EKS reports for as long as a test wants.
	staleDesired *int
	// busy is held by whoever carries out an operation of EKS's, or of the autoscaler's.
	busy sync.Mutex
}

func (g *group) snapshot() Group {
	s := g.Group
	s.Labels, s.Tags = maps.Clone(s.Labels), maps.Clone(s.Tags)
	s.Taints, s.ASG, s.ASGTags = slices.Clone(s.Taints), s.ASG.clone(), s.ASG.tagValues()
	if s.SelfManaged {
		s.Tags = s.ASG.tagValues()
	}
	for _, i := range g.instancesWhere((*instance).exists) {
		s.ASG.Instances = append(s.ASG.Instances, i.Instance)
		if i.joined {
			s.Nodes = append(s.Nodes, i.Node)
		}
	}
	return s
}

// reportedScaling is what EKS says of the sizes.
func (g *group) reportedScaling() Scaling {
	reported := g.noticed
	if g.staleDesired != nil {
		reported.Desired = *g.staleDesired
	}
	return reported
}

func (t Taint) onNode() corev1.Taint {
	return corev1.Taint{Key: t.Key, Value: t.Value, Effect: map[string]corev1.TaintEffect{
		"NO_SCHEDULE": corev1.TaintEffectNoSchedule, "NO_EXECUTE": corev1.TaintEffectNoExecute,
		"PREFER_NO_SCHEDULE": corev1.TaintEffectPreferNoSchedule,
	}[t.Effect]}
}

func (s Scaling) validate() error {
	switch {
	case s.Min > s.Desired:
		return invalid("Minimum capacity %d can't be greater than desired size %d", s.Min, s.Desired)
	case s.Desired > s.Max:
		return invalid("Desired capacity %d can't be greater than max size %d", s.Desired, s.Max)
	}
	return nil
}

var (
	groupName     = regexp.MustCompile(`^[0-9A-Za-z][\w-]*$`)
	reservedLabel = regexp.MustCompile(`^(kubernetes\.io|k8s\.io|eks\.amazonaws\.com)/`)
	amazonRelease = regexp.MustCompile(`^(\d+\.\d+)\.\d+-\d{8}$`)
	rocketRelease = regexp.MustCompile(`^\d+\.\d+\.\d+-[0-9a-f]{8}$`)
	tagText       = regexp.MustCompile(`^[\pL\pZ\pN_.:/=+\-@]*$`)
)

// validate makes EKS's refusals of a new group, before any default is filled in.
func (g *group) validate(clusterVersion string) error {
	templated, customAMI := g.LaunchTemplate != nil, g.template.ImageID != ""
	switch {
	case len(g.Name) > 63:
		return invalid("nodeGroupName can't be longer than 63 characters!")
	case !groupName.MatchString(g.Name):
		return invalid("The nodegroup name parameter contains invalid characters.")
	case len(g.Subnets) == 0:
		return invalid("subnets must not be empty")
	case customAMI && g.AMIType != "" && g.AMIType != "CUSTOM":
		return invalid("You cannot specify an AMI Type other than CUSTOM, when specifying an image id in your launch template.")
	case customAMI && g.Version != "":
		return invalid("You cannot specify a kubernetes version to use when specifying an image id to use within the launch template.")
	case customAMI && g.ReleaseVersion != "":
		return invalid("You cannot specify the field releaseVersion when using custom AMIs.")
	case templated && g.DiskSize != 0:
		return invalid("Disk size must be specified within the launch template.")
	case templated && g.RemoteAccess != nil:
		return invalid("Remote access configuration cannot be specified with a launch template.")
	case g.template.InstanceType != "" && len(g.InstanceTypes) > 0:
		return invalid("Instance types cannot be specified in both the launch template and the request.")
	case g.Version != "" && g.Version != clusterVersion:
		return invalid("Nodegroup Kubernetes version should be equal to Cluster kubernetes version %s", clusterVersion)
	}
	return cmp.Or(validateImage(g.AMIType, clusterVersion, g.ReleaseVersion), validateLabels(g.Labels), validateTags(g.Tags), g.Scaling.validate())
}

func validateImage(amiType, version, release string) error {
	if strings.HasPrefix(amiType, "AL2_") && minor(version) > 32 {
		return invalid("AMI Type %s is only supported for kubernetes versions 1.32 or earlier", amiType)
	}
	valid := release == "" || strings.HasPrefix(amiType, "WINDOWS")
	if strings.HasPrefix(amiType, "BOTTLEROCKET") {
		valid = valid || rocketRelease.MatchString(release)
	} else if parts := amazonRelease.FindStringSubmatch(release); parts != nil {
		valid = valid || parts[1] == version
	}
	if !valid {
		return invalid("Requested release version %s is not valid for kubernetes version %s.", release, version)
	}
	return nil
}

func validateLabels(labels map[string]string) error {
	for key := range labels {
		if reservedLabel.MatchString(key) {
			return invalid("Label cannot contain reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]")
		}
	}
	return nil
}

func validateTags(tags map[string]string) error {
	if len(tags) > 50 {
		return invalid("A resource can have at most 50 tags.")
	}
	for key, value := range tags {
		if len(key) > 128 || len(value) > 256 || !tagText.MatchString(key+value) {
			return invalid("Tag %s is too long or contains invalid characters.", key)
		}
	}
	return nil
}

func (c *Cluster) applyDefaults(g *group) {
	g.Version = c.version
	if g.template.ImageID != "" {
		g.AMIType, g.ReleaseVersion = "CUSTOM", g.template.ImageID
	}
	g.AMIType = cmp.Or(g.AMIType, "AL2023_x86_64_STANDARD")
	g.ReleaseVersion = cmp.Or(g.ReleaseVersion, c.latestRelease(g.AMIType, g.Version))
	g.CapacityType = cmp.Or(g.CapacityType, "ON_DEMAND")
	if len(g.InstanceTypes) == 0 && g.template.InstanceType == "" {
		g.InstanceTypes = []string{"t3.medium"}
	}
	if g.LaunchTemplate == nil {
		g.DiskSize = cmp.Or(g.DiskSize, 20)
	}
	if g.UpdateConfig == nil {
		g.UpdateConfig = json.RawMessage(`{"maxUnavailable":1}`)
	}
}

// PublishRelease makes the Amazon Linux release of a date, such as 20250601, the latest.
func (c *Cluster) PublishRelease(date string) { c.aws.SetParameter(releaseDateParameter, date) }

const releaseDateParameter = "/lab/latest-release-date"

func (c *Cluster) latestRelease(amiType, version string) string {
	if strings.HasPrefix(amiType, "BOTTLEROCKET") {
		return "1.34.0-18d04e52"
	}
	return version + ".0-" + cmp.Or(c.aws.parameters[releaseDateParameter].value, "20250103")
}

func minor(version string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(version, "1.")) // Nonsense counts as ancient.
	return n
}
