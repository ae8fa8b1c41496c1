package awssim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// An activity is a launch that failed. The simulator records no other.
type activity struct {
	at      time.Time
	message string
}

func (a *AWS) autoScalingHandlers() map[string]handler {
	handlers := map[string]handler{
		"CreateAutoScalingGroup":              a.createASG,
		"DescribeAutoScalingGroups":           a.describeASGs,
		"UpdateAutoScalingGroup":              a.onASG((*Cluster).updateASG),
		"DeleteAutoScalingGroup":              a.onASG((*Cluster).deleteASG),
		"SetDesiredCapacity":                  a.onASG((*Cluster).setDesiredCapacity),
		"TerminateInstanceInAutoScalingGroup": a.terminateInstance,
		"SetInstanceHealth":                   a.setInstanceHealth,
		"SetInstanceProtection":               a.onASG((*Cluster).protectInstances),
		"SuspendProcesses":                    a.onASG((*Cluster).suspendProcesses),
		"ResumeProcesses":                     a.onASG((*Cluster).resumeProcesses),
		"DescribeScalingActivities":           a.onASG((*Cluster).describeActivities),
		"StartInstanceRefresh":                a.onASG((*Cluster).startRefresh),
		"EnableMetricsCollection":             a.onASG((*Cluster).enableMetrics),
		"DisableMetricsCollection":            a.onASG((*Cluster).disableMetrics),
		"PutLifecycleHook":                    a.onASG((*Cluster).putHook),
		"DescribeLifecycleHooks":              a.onASG((*Cluster).describeHooks),
		"PutWarmPool":                         a.onASG((*Cluster).putWarmPool),
		"DescribeWarmPool":                    a.onASG((*Cluster).describeWarmPool),
		"DeleteWarmPool":                      a.onASG((*Cluster).deleteWarmPool),
		"CreateOrUpdateTags":                  a.createOrUpdateASGTags,
		"DeleteTags":                          a.deleteASGTags,
		"DescribeTags":                        a.describeASGTags,
		"PutScheduledUpdateGroupAction":       a.onASG((*Cluster).putSchedule),
		"DescribeScheduledActions":            a.onASG((*Cluster).describeSchedules),
		"DeleteScheduledAction":               a.onASG((*Cluster).deleteSchedule),
	}
	for _, attachment := range []string{"LoadBalancers", "LoadBalancerTargetGroups", "TrafficSources"} {
		handlers["Attach"+attachment] = a.onASG((*Cluster).attach)
		handlers["Detach"+attachment] = a.onASG((*Cluster).detach)
		handlers["Describe"+attachment] = a.onASG((*Cluster).describeAttachments)
	}
	return handlers
}

func invalidQuery(format string, args ...any) error {
	return refusal(http.StatusBadRequest, "ValidationError", format, args...)
}

// answer is the response to a query.
func (r *request) answer(fields ...xmlText) (any, error) {
	return result(r.FormValue("Action"), fields...), nil
}

// asgs returns the region's groups by the name of their Auto Scaling group.
func (a *AWS) asgs(region string) map[string]*group {
	found := map[string]*group{}
	for _, c := range a.clusters {
		for _, g := range c.groups {
			if c.Region == region && (g.SelfManaged || !c.gone) {
				found[g.ASG.Name] = g
			}
		}
	}
	return found
}

func (a *AWS) findASG(r *request, name string) (*group, error) {
	g := a.asgs(r.region)[name]
	if g == nil {
		return nil, invalidQuery("AutoScalingGroup name not found - %s", name)
	}
	r.group = g.Name
	return g, nil
}

func (a *AWS) onASG(handle func(*Cluster, *request, *group) (any, error)) handler {
	return func(r *request) (any, error) {
		g, err := a.findASG(r, r.FormValue("AutoScalingGroupName"))
		if err != nil {
			return nil, err
		}
		return handle(a.clusters[g.ClusterName], r, g)
	}
}

func (a *AWS) describeASGs(r *request) (any, error) {
	in, groups := r.parameters(), a.asgs(r.region)
	names, filters := in.list("AutoScalingGroupNames"), in.structures("Filters")
	size := in.number("MaxRecords", 50)
	if size < 1 || size > 100 || len(names) > size {
		return nil, invalidQuery("The number of group names that may be passed in is limited to %d, and MaxRecords to 100", size)
	}
	for _, filter := range filters {
		if name := filter["Name"]; name != "tag-key" && name != "tag-value" && !strings.HasPrefix(name, "tag:") {
			return nil, invalidQuery("Filter type %s is not correct. Allowed Filter types are: tag-key, tag-value, tag:<key>", name)
		}
	}
	maps.DeleteFunc(groups, func(name string, g *group) bool {
		return len(names) > 0 && !slices.Contains(names, name) || slices.ContainsFunc(filters, func(f parameters) bool { return !g.passes(f) })
	})
	page, next := paged(slices.Sorted(maps.Keys(groups)), in["NextToken"], min(size, pageSize))
	if a.emptyFirstPages && in["NextToken"] == "" && !strings.Contains(r.UserAgent(), "terraform-provider-aws") {
		page, next = nil, emptyPage
	}
	var members []xmlText
	for _, name := range page {
		members = append(members, groups[name].describeASG(r.region, in["IncludeInstances"] != "false"))
	}
	if next == "" {
		return r.answer(element("AutoScalingGroups", members...))
	}
	return r.answer(element("AutoScalingGroups", members...), text("NextToken", next))
}

func (g *group) passes(filter parameters) bool {
	name, values := filter["Name"], filter.list("Values")
	for key, tag := range g.ASG.Tags {
		if name == "tag-key" && slices.Contains(values, key) || (name == "tag-value" || name == "tag:"+key) && slices.Contains(values, tag.Value) {
			return true
		}
	}
	return false
}

func (g *group) describeASG(region string, withInstances bool) xmlText {
	var instances, suspended, tags []xmlText
	for _, i := range g.instancesWhere(func(i *instance) bool { return withInstances && i.exists() }) {
		instances = append(instances, i.describe())
	}
	for _, process := range g.ASG.Suspended {
		suspended = append(suspended, element("member", text("ProcessName", process), text("SuspensionReason", "User suspended")))
	}
	for _, key := range slices.Sorted(maps.Keys(g.ASG.Tags)) {
		tags = append(tags, g.describeTag(key))
	}
	settings := maps.Clone(g.settings)
	settings.remove("AvailabilityZones")
	fields := []xmlText{
		text("AutoScalingGroupName", g.ASG.Name), text("AutoScalingGroupARN", g.ASG.ARN),
		text("CreatedTime", timestamp(time.UnixMilli(int64(g.CreatedAt*1000)))),
		text("MinSize", g.Scaling.Min), text("MaxSize", g.Scaling.Max), text("DesiredCapacity", g.Scaling.Desired),
		element("AvailabilityZones", texts(g.zones(region))...),
		element("Instances", instances...), element("SuspendedProcesses", suspended...), element("Tags", tags...),
	}
	if g.SelfManaged && g.Status == "DELETING" {
		fields = append(fields, text("Status", "Delete in progress"))
	}
	return element("member", slices.Concat(fields, settings.xml(), g.describeBalancers(), g.warmPool.summary())...)
}

func (i *instance) describe() xmlText {
	fields := []xmlText{
		text("InstanceId", i.ID), text("InstanceType", i.Type), text("AvailabilityZone", i.Zone),
		text("LifecycleState", i.State), text("HealthStatus", map[bool]string{false: "Healthy", true: "Unhealthy"}[i.unhealthy]), text("ProtectedFromScaleIn", i.Protected),
	}
	if i.Weight > 0 {
		fields = append(fields, text("WeightedCapacity", i.Weight))
	}
	if t := i.Template; t.ID != "" {
		fields = append(fields, element("LaunchTemplate", text("LaunchTemplateId", t.ID), text("LaunchTemplateName", t.Name), text("Version", t.Version)))
	}
	return element("member", fields...)
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// with returns the sizes after a request. Unless it names the desired size, that follows the bounds.
func (s Scaling) with(in parameters) (Scaling, error) {
	s.Min, s.Max = in.number("MinSize", s.Min), in.number("MaxSize", s.Max)
	s.Desired = in.number("DesiredCapacity", min(max(s.Desired, s.Min), s.Max))
	switch {
	case s.Min < 0 || s.Max < s.Min:
		return s, invalidQuery("Max bound, %d, must be greater than or equal to min bound, %d", s.Max, s.Min)
	case s.Desired < s.Min || s.Desired > s.Max:
		return s, invalidQuery("Desired capacity:%d must be between the specified min size:%d and max size:%d", s.Desired, s.Min, s.Max)
	}
	return s, nil
}

func (g *group) requireNotDeleting() error {
	if g.Status == "DELETING" {
		return invalidQuery("AutoScalingGroup %s is pending delete.", g.ASG.Name)
	}
	return nil
}

func (c *Cluster) updateASG(r *request, g *group) (any, error) {
	if err := g.requireNotDeleting(); err != nil {
		return nil, err
	}
	scaling, err := g.Scaling.with(r.parameters())
	if err != nil {
		return nil, err
	}
	if err := c.configure(g, r); err != nil {
		return nil, err
	}
	if scaling.Max > 0 {
		g.emptied = nil
	} else if g.emptied == nil {
		g.emptied = new(c.deletionOf(g))
	}
	g.resize(scaling)
	c.reconcile(g)
	return r.answer()
}

func (c *Cluster) setDesiredCapacity(r *request, g *group) (any, error) {
	if err := c.setSize(g, r.parameters().number("DesiredCapacity", -1)); err != nil {
		return nil, err
	}
	return r.answer()
}

// SendStaleSize is the cluster autoscaler growing a group from the size in its cache, which may be less than the group has.
func (c *Cluster) SendStaleSize(name string, size int) (err error) {
	c.aws.locked(func() {
		err = c.setSize(c.groups[slices.IndexFunc(c.groups, func(g *group) bool { return g.Name == name })], size)
	})
	return err
}

func (c *Cluster) setSize(g *group, size int) error {
	scaling := g.Scaling
	scaling.Desired = size
	switch err := g.requireNotDeleting(); {
	case err != nil:
		return err
	case scaling.Desired > scaling.Max:
		return invalidQuery("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", scaling.Desired, scaling.Max)
	case scaling.Desired < scaling.Min:
		return invalidQuery("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", scaling.Desired, scaling.Min)
	}
	g.resize(scaling)
	c.reconcile(g)
	return nil
}

func (g *group) instance(id string) *instance {
	if found := g.instancesWhere(func(i *instance) bool { return i.ID == id && i.exists() }); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (a *AWS) terminateInstance(r *request) (any, error) {
	id := r.FormValue("InstanceId")
	for _, g := range a.asgs(r.region) {
		if i := g.instance(id); i != nil {
			r.group = g.Name
			return a.clusters[g.ClusterName].terminateOnRequest(r, g, i)
		}
	}
	if a.scopedToGroups { // the request names none
		return nil, refusal(http.StatusForbidden, "AccessDeniedException", "User: %s is not authorized to perform: autoscaling:TerminateInstanceInAutoScalingGroup", r.caller.ARN)
	}
	return nil, invalidQuery("Instance Id not found - No managed instance found for instance ID: %s", id)
}

func (c *Cluster) terminateOnRequest(r *request, g *group, i *instance) (any, error) {
	if i.isTerminating() {
		return nil, invalidQuery("The instance %s is not in a valid state: it is %s.", i.ID, i.State)
	}
	if scaling := g.Scaling; r.FormValue("ShouldDecrementDesiredCapacity") == "true" {
		scaling.Desired -= i.units()
		if scaling.Desired < scaling.Min {
			return nil, invalidQuery("Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate "+
				"group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false or lower group's min size.", scaling.Min)
		}
		g.resize(scaling)
	}
	c.terminate(g, []*instance{i}, Requested)
	c.reconcile(g)
	return r.answer(element("Activity", text("ActivityId", uuid.NewString()), text("AutoScalingGroupName", g.ASG.Name),
		text("Description", "Terminating EC2 instance: "+i.ID), text("StartTime", timestamp(time.Now())), text("StatusCode", "InProgress")))
}

func (c *Cluster) protectInstances(r *request, g *group) (any, error) {
	ids := r.parameters().list("InstanceIds")
	for _, id := range ids {
		if g.instance(id) == nil {
			return nil, invalidQuery("The instance %s is not part of Auto Scaling group %s.", id, g.ASG.Name)
		}
	}
	for _, id := range ids {
		g.instance(id).Protected = r.FormValue("ProtectedFromScaleIn") == "true"
	}
	c.reconcile(g)
	return r.answer()
}

// processes returns those that the request names. To name none is to name all.
func (r *request) processes() ([]string, error) {
	named := r.parameters().list("ScalingProcesses")
	for _, process := range named {
		if !slices.Contains(processes, process) {
			return nil, invalidQuery("Invalid process name: %s. Valid processes are: %s", process, strings.Join(processes, ", "))
		}
	}
	if len(named) == 0 {
		return processes, nil
	}
	return named, nil
}

func (c *Cluster) suspendProcesses(r *request, g *group) (any, error) {
	named, err := r.processes()
	if err != nil {
		return nil, err
	}
	g.ASG.Suspended = slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.ASG.Suspended, named))))
	return r.answer()
}

func (c *Cluster) resumeProcesses(r *request, g *group) (any, error) {
	named, err := r.processes()
	if err != nil {
		return nil, err
	}
	g.ASG.Suspended = slices.DeleteFunc(g.ASG.Suspended, func(process string) bool { return slices.Contains(named, process) })
	return r.answer()
}

func (c *Cluster) describeActivities(r *request, g *group) (any, error) {
	var members []xmlText
	for n, failed := range slices.Backward(g.failedLaunches) {
		members = append(members, element("member", text("ActivityId", fmt.Sprint("launch-", n)), text("AutoScalingGroupName", g.ASG.Name),
			text("Description", "Launching a new EC2 instance.  Status Reason: "+failed.message), text("StartTime", timestamp(failed.at)),
			text("StatusCode", "Failed"), text("StatusMessage", failed.message), text("Progress", 100)))
	}
	return r.answer(element("Activities", members[:min(len(members), r.parameters().number("MaxRecords", 100))]...))
}
