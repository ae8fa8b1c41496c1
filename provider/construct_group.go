package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/naming"
)

// The engine drops ignoreChanges when it builds a replacement. So an input that
// is both set and ignored applies at a group's birth, and never causes a change.

// groupRequest is the registration of the aws.eks.NodeGroup. It names no plugin
// version, so that the program's own is used, 6 or 7.
func (c *component) groupRequest() (*pulumirpc.RegisterResourceRequest, property.Map) {
	inputs := c.inputs.Delete(ownInputs...).Set("nodeGroupNamePrefix", c.namePrefix())
	atBirth := []string{"nodeGroupName", "nodeGroupNamePrefix"}
	for key, value := range c.inherited().AllStable {
		if !value.IsNull() {
			inputs = inputs.Set(key, value)
		}
		atBirth = append(atBirth, key)
	}

	tags := inputs.Get("tags")
	for key, value := range c.birthTags().AllStable {
		if !value.IsNull() {
			tags = with(tags, key, value)
		}
		// Even while tags is unknown: an update plan holds a run to the ignoreChanges of its preview.
		atBirth = append(atBirth, fmt.Sprintf("tags[%q]", key))
	}
	inputs = inputs.Set("tags", tags)

	request := c.childRequest(nodeGroupType, c.past.groupURN)
	c.forwardOptions(request)
	if size, keep := c.size(); !size.IsNull() {
		inputs = inputs.Set("scalingConfig", with(inputs.Get("scalingConfig"), "desiredSize", size))
		if keep {
			atBirth = append(atBirth, "scalingConfig.desiredSize")
		} else {
			// Whoever ignores desiredSize wants the live size, not the stale one in state.
			request.IgnoreChanges = slices.DeleteFunc(request.IgnoreChanges, func(pattern string) bool {
				return covers([]string{pattern}, "scalingConfig.desiredSize") && !covers([]string{pattern}, "scalingConfig.maxSize")
			})
		}
	}

	request.IgnoreChanges = append(request.IgnoreChanges, atBirth...)
	switch {
	case c.holding():
		request.IgnoreChanges = groupInputs()
		request.ReplaceOnChanges = nil
	case c.forcedBy() != "":
		// No input differs to the provider, except a tag that names the group being replaced.
		request.IgnoreChanges, request.ReplaceOnChanges = nil, []string{"tags"}
	default:
		for _, input := range c.versionInputs() {
			request.ReplaceOnChanges = append(request.ReplaceOnChanges, input.Path)
		}
	}
	if c.live == nil && !c.holding() {
		// Without EKS's word on its status, do not let a failed creation pass for a finished one.
		request.ReplaceOnChanges = append(request.ReplaceOnChanges, "#initerror")
	}
	return request, inputs
}

// forwardOptions gives the group the options that the program gave the component.
func (c *component) forwardOptions(request *pulumirpc.RegisterResourceRequest) {
	req := c.req
	request.Provider = req.GetProviders()["aws"]
	request.RetainOnDelete = new(req.GetRetainOnDelete())
	request.IgnoreChanges, request.ReplaceOnChanges = slices.Clone(req.GetIgnoreChanges()), slices.Clone(req.GetReplaceOnChanges())
	request.ReplaceWith, request.ReplacementTrigger = req.GetReplaceWith(), req.GetReplacementTrigger()
	request.AdditionalSecretOutputs = req.GetAdditionalSecretOutputs()
	if t := req.GetCustomTimeouts(); t != nil {
		request.CustomTimeouts = &pulumirpc.RegisterResourceRequest_CustomTimeouts{Create: t.GetCreate(), Update: t.GetUpdate(), Delete: t.GetDelete()}
	}
	request.Dependencies = slices.Clone(req.GetDependencies())
	// An entry of some kind must be here, or the engine has every input depend on everything.
	request.PropertyDependencies = map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{"clusterName": {}}
	for key, dependencies := range req.GetInputDependencies() {
		request.Dependencies = append(request.Dependencies, dependencies.GetUrns()...)
		if !slices.Contains(ownInputs, key) {
			request.PropertyDependencies[key] = &pulumirpc.RegisterResourceRequest_PropertyDependencies{Urns: dependencies.GetUrns()}
		}
	}
}

// holding reports whether this run only takes the group over, from the plain
// resource or from another name, and leaves any edit to the next.
func (c *component) holding() bool {
	return c.past.groupURN != "" && (c.past.owner() == "" || c.past.renamed(c.urn))
}

// forcedBy gives a reason to replace the group that the AWS provider cannot see.
func (c *component) forcedBy() string {
	if c.past.groupURN == "" || c.holding() {
		return ""
	}
	if c.live != nil && c.live.Failed() {
		return "its last attempt is " + string(c.live.Status)
	}
	if c.lastAttemptGone() {
		return "its last attempt is gone"
	}
	if c.rotated() {
		return "rotation changed"
	}
	for _, input := range c.replacingInputs() {
		if c.takenBack(input.Path) {
			return input.Path + " was removed"
		}
	}
	return ""
}

func (c *component) rotated() bool {
	bornWith := text(object(c.past.group.Get("tags")).Get(lineage.RotationTag))
	if c.live != nil {
		bornWith = c.live.Tags[lineage.RotationTag]
	}
	rotation := c.rotationHash()
	return !covers(c.req.GetIgnoreChanges(), "rotation") && (rotation.IsComputed() || text(rotation) != bornWith)
}

func (c *component) birthTags() property.Map {
	declared := property.Value{}
	if paths := append(c.declared(), c.retryMark()...); len(paths) > 0 {
		declared = property.New(strings.Join(paths, " "))
	}
	return property.NewMap(map[string]property.Value{
		lineage.OwnerTag: c.ownerValue(), lineage.ReplacesTag: c.replaces(), lineage.RotationTag: c.rotationHash(), lineage.DeclaredTag: declared,
	})
}

// rotationHash is fit for a tag, whatever the string holds.
func (c *component) rotationHash() property.Value {
	rotation := c.inputs.Get("rotation")
	canonical := naming.Input{}.Canonical(plain(rotation))
	switch {
	case rotation.IsComputed():
		return unknown
	case canonical == "":
		return property.Value{}
	}
	return property.New(naming.Hash(map[string]string{"rotation": canonical}))
}

// versionInputs are those that roll this group by rollOnVersionChange. A template version
// of $Latest is not one: it reads back as a number, so it would roll the group on every run.
func (c *component) versionInputs() []naming.Input {
	if plain(c.inputs.Get(rollOnVersionChange)) != true && !c.takenBack(rollOnVersionChange) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(naming.Versions()), func(input naming.Input) bool {
		return strings.HasPrefix(text(at(c.inputs, input.Path)), "$")
	})
}

// replacingInputs are those whose change rolls this group.
func (c *component) replacingInputs() []naming.Input {
	return slices.Concat(naming.Replacing(), c.versionInputs())
}

func (c *component) namePrefix() property.Value {
	stem := c.inputs.Get("nodeGroupNamePrefix")
	known := !stem.IsComputed()
	values := map[string]string{}
	for _, input := range append(c.replacingInputs(), naming.Input{Path: "rotation"}) {
		value := at(c.inputs, input.Path)
		values[input.Path], known = input.Canonical(plain(value)), known && !value.HasComputed()
	}
	if !known {
		return unknown
	}
	return property.New(naming.Prefix(cmp.Or(text(stem), c.req.GetName()), naming.Hash(values))).WithSecret(stem.Secret())
}
