package awssim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// EKS may send fewer names than were asked for. Short pages catch a client that reads only the first.
const pageSize = 2

type update struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Type   string `json:"type"`
}

func (a *AWS) routeEKS(mux *http.ServeMux) {
	route := func(pattern, operation string, handle handler) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { a.serve(w, r, "eks:"+operation, handle) })
	}
	const groups = "/clusters/{cluster}/node-groups"
	route("GET /clusters/{cluster}", "DescribeCluster", a.onCluster((*Cluster).describe))
	route("GET /clusters/{cluster}/updates/{id}", "DescribeUpdate", a.onCluster((*Cluster).describeUpdate))
	route("GET "+groups, "ListNodegroups", a.onCluster((*Cluster).listGroups))
	route("POST "+groups, "CreateNodegroup", a.onCluster((*Cluster).createGroup))
	route("GET "+groups+"/{group}", "DescribeNodegroup", a.onGroup((*Cluster).describeGroup))
	route("DELETE "+groups+"/{group}", "DeleteNodegroup", a.onGroup((*Cluster).deleteGroup))
	route("POST "+groups+"/{group}/update-config", "UpdateNodegroupConfig", a.onGroup((*Cluster).updateConfig))
	route("POST "+groups+"/{group}/update-version", "UpdateNodegroupVersion", a.onGroup((*Cluster).updateVersion))
	route("GET /tags/{arn...}", "ListTagsForResource", a.onARN(listTags))
	route("POST /tags/{arn...}", "TagResource", a.onARN(tag))
	route("DELETE /tags/{arn...}", "UntagResource", a.onARN(untag))
}

func notFound(format string, args ...any) error {
	return refusal(http.StatusNotFound, "ResourceNotFoundException", format, args...)
}

func inUse(format string, args ...any) error {
	return refusal(http.StatusConflict, "ResourceInUseException", format, args...)
}

func (a *AWS) onCluster(handle func(*Cluster, *request) (any, error)) handler {
	return func(r *request) (any, error) {
		c := a.clusters[r.PathValue("cluster")]
		if c == nil || c.gone || c.Region != r.region {
			return nil, notFound("No cluster found for name: %s.", r.PathValue("cluster"))
		}
		return handle(c, r)
	}
}

func (a *AWS) onGroup(handle func(*Cluster, *request, *group) (any, error)) handler {
	return a.onCluster(func(c *Cluster, r *request) (any, error) {
		g := c.group(r.group)
		if g == nil || g.SelfManaged {
			return nil, notFound("No node group found for name: %s.", r.group)
		}
		return handle(c, r, g)
	})
}

func (a *AWS) onARN(handle func(*request, *group) (any, error)) handler {
	return func(r *request) (any, error) {
		g := a.findGroup(func(g *group) bool { return g.ARN == r.PathValue("arn") })
		if g == nil {
			return nil, refusal(http.StatusNotFound, "NotFoundException", "No resource found for %s.", r.PathValue("arn"))
		}
		r.group = g.Name
		return handle(r, g)
	}
}

func (a *AWS) findGroup(match func(*group) bool) *group {
	for _, c := range a.clusters {
		if i := slices.IndexFunc(c.groups, match); i >= 0 && !c.gone {
			return c.groups[i]
		}
	}
	return nil
}

func (c *Cluster) describe(*request) (any, error) {
	return object{"cluster": object{
		"name": c.Name, "status": "ACTIVE", "version": c.version, "createdAt": c.createdAt.Unix(),
		"arn":                     fmt.Sprintf("arn:aws:eks:%s:%s:cluster/%s", c.Region, Account, c.Name),
		"endpoint":                cmp.Or(c.privateEndpoint, c.Endpoint),
		"certificateAuthority":    object{"data": base64.StdEncoding.EncodeToString(c.CA)},
		"kubernetesNetworkConfig": object{"ipFamily": "ipv4", "serviceIpv4Cidr": "10.100.0.0/16"},
		"resourcesVpcConfig":      object{"endpointPublicAccess": c.privateEndpoint == "", "endpointPrivateAccess": true},
	}}, nil
}

func (c *Cluster) describeUpdate(r *request) (any, error) {
	r.group = r.FormValue("nodegroupName")
	u := c.updates[r.PathValue("id")]
	if u == nil {
		return nil, notFound("No update found for ID: %s", r.PathValue("id"))
	}
	return object{"update": u}, nil
}

func (c *Cluster) listGroups(r *request) (any, error) {
	names := []string{}
	for _, g := range c.groups {
		if !g.SelfManaged && g.Name > r.FormValue("nextToken") {
			names = append(names, g.Name)
		}
	}
	slices.Sort(names)
	size := pageSize
	if asked, err := strconv.Atoi(r.FormValue("maxResults")); err == nil && asked > 0 {
		size = min(size, asked)
	}
	if len(names) > size {
		return object{"nodegroups": names[:size], "nextToken": names[size-1]}, nil
	}
	return object{"nodegroups": names}, nil
}

func (c *Cluster) describeGroup(_ *request, g *group) (any, error) {
	described := g.Group
	described.Scaling = g.reportedScaling()
	return object{"nodegroup": described}, nil
}

func (c *Cluster) createGroup(r *request) (any, error) {
	in := struct {
		Group
		ClientRequestToken string
	}{Group: Group{Scaling: Scaling{Min: 1, Max: 2, Desired: 2}, Tags: map[string]string{}, Labels: map[string]string{}}}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	r.group = in.Name
	if twin := c.group(in.Name); twin != nil {
		if twin.requestToken == in.ClientRequestToken {
			return c.describeGroup(r, twin)
		}
		return nil, inUse("NodeGroup already exists with name %s and cluster name %s", in.Name, c.Name)
	}
	if managed := slices.DeleteFunc(slices.Clone(c.groups), func(g *group) bool { return g.SelfManaged }); len(managed) >= c.aws.groupQuota {
		return nil, refusal(http.StatusBadRequest, "ResourceLimitExceededException", "Cluster %s has reached its limit of %d node groups.", c.Name, c.aws.groupQuota)
	}
	g := &group{Group: in.Group, requestToken: in.ClientRequestToken}
	var err error
	if g.LaunchTemplate, g.template, err = c.resolveTemplate(in.LaunchTemplate); err != nil {
		return nil, err
	}
	if err := g.validate(c.version); err != nil {
		return nil, err
	}
	c.applyDefaults(g)

	id := uuid.NewString()
	c.initASG(g, "eks-"+g.Name+"-"+id)
	g.ARN = fmt.Sprintf("arn:aws:eks:%s:%s:nodegroup/%s/%s/%s", c.Region, Account, c.Name, g.Name, id)
	for key, value := range map[string]string{
		"eks:cluster-name": c.Name, "eks:nodegroup-name": g.Name, "kubernetes.io/cluster/" + c.Name: "owned",
		"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/" + c.Name: "owned",
	} {
		g.ASG.Tags[key] = Tag{Value: value, PropagateAtLaunch: true, WrittenAt: time.Now()}
	}
	c.groups = append(c.groups, g)
	r.work = func() { c.provision(g) }
	return c.describeGroup(r, g)
}

func (c *Cluster) resolveTemplate(ref *TemplateRef) (*TemplateRef, TemplateVersion, error) {
	if ref == nil {
		return nil, TemplateVersion{}, nil
	}
	if ref.ID != "" && ref.Name != "" {
		return nil, TemplateVersion{}, invalid("Either provide launch template ID or launch template name in the request.")
	}
	if template := c.aws.template(ref.ID, ref.Name); template != nil {
		if number, exists := template.resolve(ref.Version); exists {
			return &TemplateRef{template.ID, template.Name, strconv.Itoa(number)}, template.Versions[number-1], nil
		}
	}
	return nil, TemplateVersion{}, invalid("Launch template %s%s has no version %s.", ref.ID, ref.Name, ref.Version)
}

func (c *Cluster) deleteGroup(r *request, g *group) (any, error) {
	if g.Status != "DELETING" {
		c.beginDeletion(r, g, c.deletionOf(g))
	}
	return c.describeGroup(r, g)
}

func (c *Cluster) updateConfig(r *request, g *group) (any, error) {
	in := struct {
		Labels struct {
			AddOrUpdateLabels map[string]string
			RemoveLabels      []string
		}
		Taints                                         struct{ AddOrUpdateTaints, RemoveTaints []Taint }
		ScalingConfig                                  json.RawMessage
		UpdateConfig, NodeRepairConfig, WarmPoolConfig json.RawMessage
	}{UpdateConfig: slices.Clone(g.UpdateConfig), NodeRepairConfig: slices.Clone(g.RepairConfig), WarmPoolConfig: slices.Clone(g.WarmPoolConfig)}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	scaling := g.reportedScaling()
	if in.ScalingConfig != nil {
		if err := json.Unmarshal(in.ScalingConfig, &scaling); err != nil {
			return nil, invalid("malformed scalingConfig: %v", err)
		}
		if err := scaling.validate(); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(c.requireChangeable(g), validateLabels(in.Labels.AddOrUpdateLabels)); err != nil {
		return nil, err
	}
	if c.failsUpdates {
		u := &update{ID: uuid.NewString(), Status: "Failed", Type: "ConfigUpdate"}
		c.updates[u.ID] = u
		return object{"update": update{ID: u.ID, Status: "InProgress", Type: u.Type}}, nil
	}
	before := g.snapshot()
	g.UpdateConfig, g.RepairConfig, g.WarmPoolConfig = in.UpdateConfig, in.NodeRepairConfig, in.WarmPoolConfig
	maps.Copy(g.Labels, in.Labels.AddOrUpdateLabels)
	for _, key := range in.Labels.RemoveLabels {
		delete(g.Labels, key)
	}
	for _, taint := range slices.Concat(in.Taints.RemoveTaints, in.Taints.AddOrUpdateTaints) {
		g.Taints = slices.DeleteFunc(g.Taints, func(t Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
	}
	g.Taints = append(g.Taints, in.Taints.AddOrUpdateTaints...)
	var moving []*instance
	if in.ScalingConfig != nil {
		g.Scaling = scaling
		g.notice()
		moving = c.reconcile(g)
	}
	return c.startUpdate(r, g, "ConfigUpdate", func() {
		c.relabel(g, before)
		c.settle(moving)
	}), nil
}

// FailUpdates has EKS accept each change of a group's configuration and then fail it, which leaves the group ACTIVE.
func (c *Cluster) FailUpdates() (heal func()) {
	c.aws.locked(func() { c.failsUpdates = true })
	return func() { c.aws.locked(func() { c.failsUpdates = false }) }
}

func (c *Cluster) updateVersion(r *request, g *group) (any, error) {
	var in struct {
		Version, ReleaseVersion string
		LaunchTemplate          *TemplateRef
	}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	ref, template, err := c.resolveTemplate(in.LaunchTemplate)
	version := cmp.Or(in.Version, g.Version)
	switch err := cmp.Or(g.requireActive(), err); {
	case err != nil:
		return nil, err
	case g.AMIType == "CUSTOM" && in.ReleaseVersion != "":
		return nil, invalid("You cannot specify the field releaseVersion when using custom AMIs.")
	case minor(version) < minor(g.Version) || minor(version) > minor(c.version):
		return nil, invalid("Requested Nodegroup Kubernetes version %s is invalid.", version)
	case ref != nil && (g.LaunchTemplate == nil || ref.ID != g.LaunchTemplate.ID):
		return nil, invalid("The launch template of a node group cannot be changed.")
	case ref != nil && (template.ImageID == "") != (g.template.ImageID == ""):
		return nil, invalid("A node group cannot switch between a custom AMI and one that EKS chooses.")
	}
	if err := validateImage(g.AMIType, version, in.ReleaseVersion); err != nil {
		return nil, err
	}
	if ref != nil {
		g.LaunchTemplate, g.template = ref, template
	}
	g.Version = version
	g.ReleaseVersion = cmp.Or(g.template.ImageID, in.ReleaseVersion, c.latestRelease(g.AMIType, version))
	return c.startUpdate(r, g, "VersionUpdate", func() { c.replaceNodes(g) }), nil
}

// TakeChangesWhileDegraded has EKS do what no source says that it does, or does not.
func (c *Cluster) TakeChangesWhileDegraded() { c.aws.locked(func() { c.changesDegraded = true }) }

func (c *Cluster) requireChangeable(g *group) error {
	if c.changesDegraded && g.Status == "DEGRADED" {
		return nil
	}
	return g.requireActive()
}

func (g *group) requireActive() error {
	if g.Status != "ACTIVE" {
		return inUse("Nodegroup cannot be updated as it is currently not in Active State")
	}
	return nil
}

func (c *Cluster) startUpdate(r *request, g *group, kind string, apply func()) object {
	u := &update{ID: uuid.NewString(), Status: "InProgress", Type: kind}
	c.updates[u.ID] = u
	g.Status = "UPDATING"
	r.work = func() {
		g.busy.Lock()
		defer g.busy.Unlock()
		apply()
		c.aws.locked(func() {
			u.Status = "Successful"
			if g.Status == "UPDATING" {
				g.Status, g.Health.Issues = "ACTIVE", nil
				if !g.shortSince.IsZero() {
					g.Status, g.Health.Issues = "DEGRADED", []Issue{g.launchFailure()}
				}
			}
		})
	}
	return object{"update": u}
}

func listTags(_ *request, g *group) (any, error) { return object{"tags": g.Tags}, nil }

func tag(r *request, g *group) (any, error) {
	// Decoding into a copy of the tags merges the new ones in.
	in := struct{ Tags map[string]string }{maps.Clone(g.Tags)}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	if err := validateTags(in.Tags); err != nil {
		return nil, err
	}
	g.Tags = in.Tags
	return object{}, nil
}

func untag(r *request, g *group) (any, error) {
	for _, key := range r.URL.Query()["tagKeys"] {
		delete(g.Tags, key)
	}
	return object{}, nil
}
