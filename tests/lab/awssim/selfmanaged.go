package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Lifecycle transitions.
const (
	launching   = "autoscaling:EC2_INSTANCE_LAUNCHING"
	terminating = "autoscaling:EC2_INSTANCE_TERMINATING"
)

// launchSources are the settings of which a group has exactly one.
var launchSources = []string{"LaunchTemplate", "MixedInstancesPolicy", "LaunchConfigurationName"}

// initASG gives a new group of either kind its Auto Scaling group.
func (c *Cluster) initASG(g *group, name string) {
	g.ClusterName, g.Status, g.CreatedAt = c.Name, "CREATING", float64(time.Now().UnixMilli())/1000
	g.Resources.AutoScalingGroups = []named{{name}}
	g.ASG = ASG{
		Name: name, Tags: map[string]Tag{}, Schedules: map[string]Schedule{},
		ARN: fmt.Sprintf("arn:aws:autoscaling:%s:%s:autoScalingGroup:%s:autoScalingGroupName/%s", c.Region, Account, uuid.NewString(), name),
	}
	g.settings = parameters{
		"DefaultCooldown": "300", "HealthCheckType": "EC2", "HealthCheckGracePeriod": "0", "TerminationPolicies.member.1": "Default",
		"NewInstancesProtectedFromScaleIn": "false", "VPCZoneIdentifier": strings.Join(g.Subnets, ","),
		"AvailabilityZoneDistribution.CapacityDistributionStrategy":      "balanced-best-effort",
		"CapacityReservationSpecification.CapacityReservationPreference": "default",
		"ServiceLinkedRoleARN": "arn:aws:iam::" + Account + ":role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling",
	}
	g.notice()
}

func (a *AWS) createASG(r *request) (any, error) {
	in, name := r.parameters(), r.FormValue("AutoScalingGroupName")
	r.group = name
	if a.asgs(r.region)[name] != nil {
		return nil, refusal(http.StatusBadRequest, "AlreadyExists", "AutoScalingGroup by this name already exists - A group with the name %s already exists", name)
	}
	c := a.clusterFor(in.structures("Tags"))
	if c.Region != r.region {
		return nil, invalidQuery("the lab has no cluster for this group in %s", r.region)
	}
	scaling, err := Scaling{}.with(in)
	if err != nil {
		return nil, err
	}
	g := &group{Group: Group{Name: name, SelfManaged: true, AMIType: "CUSTOM", Scaling: scaling}}
	c.initASG(g, name)
	if err := c.configure(g, r); err != nil {
		return nil, err
	}
	if g.balancers, err = a.balancersIn(in); err != nil {
		return nil, err
	}
	for _, tag := range in.structures("Tags") {
		g.ASG.Tags[tag["Key"]] = newTag(tag)
	}
	if err := validateASGTags(g.ASG.Tags); err != nil {
		return nil, err
	}
	g.hooks = in.structures("LifecycleHookSpecificationList")
	c.groups = append(c.groups, g)
	r.work = func() { c.provision(g) }
	return r.answer()
}

// clusterFor stands for the user data, which tells real instances what to join.
func (a *AWS) clusterFor(tags []parameters) *Cluster {
	for _, tag := range tags {
		if name, names := strings.CutPrefix(tag["Key"], "kubernetes.io/cluster/"); names && a.clusters[name] != nil {
			return a.clusters[name]
		}
	}
	return a.firstCluster
}

// configure takes a request's settings, or none of them. They bear on no running instance.
func (c *Cluster) configure(g *group, r *request) error {
	changes := r.parameters("MinSize", "MaxSize", "DesiredCapacity", "Tags", "LifecycleHookSpecificationList",
		"LoadBalancerNames", "TargetGroupARNs", "TrafficSources")
	if err := c.completeTemplates(changes); err != nil {
		return err
	}
	settings := maps.Clone(g.settings)
	if slices.ContainsFunc(launchSources, changes.has) {
		settings.remove(launchSources...)
	}
	settings = settings.overlaid(changes)
	if g.SelfManaged {
		sources := slices.DeleteFunc(slices.Clone(launchSources), func(name string) bool { return !settings.has(name) })
		switch {
		case len(sources) != 1:
			return invalidQuery("Valid requests must contain either LaunchTemplate, LaunchConfigurationName, InstanceId or MixedInstancesPolicy parameter.")
		case settings["VPCZoneIdentifier"] == "" && len(settings.list("AvailabilityZones")) == 0:
			return invalidQuery("At least one Availability Zone or VPC Subnet is required.")
		}
		g.Subnets = strings.FieldsFunc(settings["VPCZoneIdentifier"], func(r rune) bool { return r == ',' })
		g.LaunchTemplate, g.template = c.templateIn(settings.templateSpecification())
	}
	g.settings = settings
	return nil
}

// completeTemplates checks each launch template that is named, and adds the id or the name that was left out.
func (c *Cluster) completeTemplates(p parameters) error {
	for name := range maps.Clone(p) {
		prefix, isID := strings.CutSuffix(name, ".LaunchTemplateId")
		prefix, isName := strings.CutSuffix(prefix, ".LaunchTemplateName")
		if !isID && !isName {
			continue
		}
		spec := p.under(prefix)
		if spec.has("LaunchTemplateId") && spec.has("LaunchTemplateName") {
			return invalidQuery("Valid requests must contain either launchTemplateId or LaunchTemplateName")
		}
		ref, _ := c.templateIn(spec)
		if ref == nil {
			return invalidQuery("You must use a valid fully-formed launch template. The specified launch template, or its version %s, does not exist.", spec["Version"])
		}
		p[prefix+".LaunchTemplateId"], p[prefix+".LaunchTemplateName"] = ref.ID, ref.Name
	}
	return nil
}

func (p parameters) templateSpecification() parameters {
	if p.has("LaunchTemplate") {
		return p.under("LaunchTemplate")
	}
	return p.under("MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification")
}

// templateIn resolves a launch template specification as of now. It returns nil if there is no such thing.
func (c *Cluster) templateIn(spec parameters) (*TemplateRef, TemplateVersion) {
	ref := &TemplateRef{ID: spec["LaunchTemplateId"], Version: spec["Version"]}
	if ref.ID == "" {
		ref.Name = spec["LaunchTemplateName"]
	}
	resolved, version, _ := c.resolveTemplate(ref) // An error leaves the others zero.
	return resolved, version
}

// equip gives an instance its template, type and weight. A mixed instances policy always gets its first choice.
func (c *Cluster) equip(g *group, i *instance) {
	spec := g.settings.templateSpecification()
	g.LaunchTemplate, g.template = c.templateIn(spec)
	override := g.settings.under("MixedInstancesPolicy.LaunchTemplate.Overrides.member.1")
	if override.has("LaunchTemplateSpecification") {
		spec = override.under("LaunchTemplateSpecification")
	}
	if ref, version := c.templateIn(spec); ref != nil {
		i.Template, i.template = *ref, version
	}
	i.Type, i.Weight = cmp.Or(override["InstanceType"], i.template.InstanceType, "m5.large"), override.number("WeightedCapacity", 0)
}

func (c *Cluster) deleteASG(r *request, g *group) (any, error) {
	remaining := g.instancesWhere((*instance).exists)
	switch {
	case g.Status == "DELETING":
		return r.answer()
	case r.FormValue("ForceDelete") == "true":
	case slices.ContainsFunc(remaining, (*instance).inMotion):
		return nil, refusal(http.StatusBadRequest, "ScalingActivityInProgress",
			"You cannot delete an AutoScalingGroup while there are scaling activities in progress for that group.")
	case len(remaining) > 0 || g.warmPool != nil:
		return nil, refusal(http.StatusBadRequest, "ResourceInUse",
			"You cannot delete an AutoScalingGroup while there are instances or pending Spot instance request(s) still in the group.")
	}
	if g.emptied == nil {
		g.emptied = new(c.deletionOf(g))
	}
	c.beginDeletion(r, g, *g.emptied)
	return r.answer()
}

func (c *Cluster) startRefresh(r *request, g *group) (any, error) {
	for _, i := range g.instances {
		i.outdated = true
	}
	return r.answer(text("InstanceRefreshId", uuid.NewString()))
}

// hasHook tells of the user's hooks. Nobody answers one, so it holds an instance for its whole time.
func (g *group) hasHook(transition string) bool {
	return slices.ContainsFunc(g.hooks, func(hook parameters) bool { return hook["LifecycleTransition"] == transition })
}

func (c *Cluster) putHook(r *request, g *group) (any, error) {
	hook := r.parameters()
	g.hooks = append(slices.DeleteFunc(g.hooks, func(old parameters) bool { return old["LifecycleHookName"] == hook["LifecycleHookName"] }), hook)
	return r.answer()
}

func (c *Cluster) describeHooks(r *request, g *group) (any, error) {
	hooks := slices.Clone(g.hooks)
	if !g.SelfManaged {
		hooks = append(hooks, parameters{
			"LifecycleHookName": "Terminate-LC-Hook", "LifecycleTransition": terminating, "HeartbeatTimeout": "1800", "DefaultResult": "CONTINUE",
		})
	}
	var members []xmlText
	for _, hook := range hooks {
		members = append(members, element("member", append(hook.xml(), text("AutoScalingGroupName", g.ASG.Name))...))
	}
	return r.answer(element("LifecycleHooks", members...))
}

func (c *Cluster) enableMetrics(r *request, g *group) (any, error) {
	g.setMetrics(slices.Concat(g.metrics(), r.parameters().list("Metrics")))
	return r.answer()
}

func (c *Cluster) disableMetrics(r *request, g *group) (any, error) {
	named := r.parameters().list("Metrics")
	g.setMetrics(slices.DeleteFunc(g.metrics(), func(metric string) bool { return len(named) == 0 || slices.Contains(named, metric) }))
	return r.answer()
}

func (g *group) metrics() (names []string) {
	for _, enabled := range g.settings.structures("EnabledMetrics") {
		names = append(names, enabled["Metric"])
	}
	return names
}

func (g *group) setMetrics(names []string) {
	g.settings.remove("EnabledMetrics")
	for n, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		member := fmt.Sprintf("EnabledMetrics.member.%d.", n+1)
		g.settings[member+"Metric"], g.settings[member+"Granularity"] = name, "1Minute"
	}
}
