package replace

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// NodeTemplate describes the new nodes but for their zones, which follow from the subnets. It is nil
// while too little is known of them.
func (p Plan) NodeTemplate() *drain.NodeTemplate {
	r, replacement := p.request, p.Replacement
	template := r.Shape().nodeTemplate(r, replacement)
	if template == nil {
		return nil
	}
	template.Empty = value.Plain(replacement.StartingSize) == 0.0
	if size := replacement.StartingSize; size.IsNumber() && !size.Secret() && !replacement.Weighted {
		template.Size = value.Number(size)
	}
	if size := value.At(r.Inputs, r.Shape().Max); size.IsNumber() && !size.Secret() && !replacement.Weighted {
		template.Max = value.Number(size)
	}
	return template
}

// Subnets are those of the new group, if they are all known.
func (p Plan) Subnets() (subnets []string) {
	if declared := p.request.Inputs.Get(p.request.Kind.Traits().SubnetsInput); !declared.HasComputed() {
		for _, subnet := range value.Items(declared) {
			subnets = append(subnets, value.Text(subnet))
		}
	}
	return subnets
}

// Markets says which kinds of instance the program lets the new group launch.
func (p Plan) Markets() (onDemand, spot bool) {
	r := p.request
	if r.Inputs.Get("capacityType").IsComputed() {
		return false, false
	}
	capacityType := cmp.Or(value.Text(p.Group.Inputs.Get("capacityType")), "ON_DEMAND")
	return capacityType == "ON_DEMAND", capacityType == "SPOT" || !value.At(r.Inputs, "mixedInstancesPolicy.instancesDistribution").IsNull()
}

// InstanceTypes are those that the program names outside a launch template.
func (p Plan) InstanceTypes() (types []string) {
	inputs := p.request.Inputs
	for _, v := range value.Items(inputs.Get("instanceTypes")) {
		types = append(types, value.Text(v))
	}
	for _, override := range value.Items(value.At(inputs, "mixedInstancesPolicy.launchTemplate.overrides")) {
		types = append(types, value.Text(value.Object(override).Get("instanceType")))
	}
	return slices.DeleteFunc(types, func(name string) bool { return name == "" })
}

// nodeTemplate takes the new nodes to be labelled like the old ones, since that is up to their user data.
func (selfManaged) nodeTemplate(Request, Replacement) *drain.NodeTemplate {
	return &drain.NodeTemplate{Labels: map[string]string{}, Choices: map[string][]string{}}
}

func (managed) nodeTemplate(r Request, replacement Replacement) *drain.NodeTemplate {
	for _, key := range []string{"labels", "taints", "amiType", "instanceTypes", "capacityType"} {
		// A preview names taints, so it is not given secret ones.
		if v := r.Inputs.Get(key); v.HasComputed() || key == "taints" && v.HasSecrets() {
			return nil
		}
	}
	var declared struct {
		Labels                map[string]string
		Taints                []struct{ Key, Value, Effect string }
		InstanceTypes         []string
		AmiType, CapacityType string
	}
	if value.Decode(r.Inputs, &declared) != nil {
		return nil
	}
	template := &drain.NodeTemplate{
		Labels:   map[string]string{},
		Dropped:  slices.Collect(value.Object(r.Prior.Group.Get("labels")).Keys()),
		Choices:  map[string][]string{},
		SameSize: len(declared.InstanceTypes) == 1 && !replacement.NodeSizeChanges,
	}
	if original, rolling := r.decision().rollingFrom(); rolling { // state has the new group by now
		template.Dropped = append(template.Dropped, original.LabelKeys...)
		template.SameSize = template.SameSize && slices.Equal(declared.InstanceTypes, original.InstanceTypes)
	}
	maps.Copy(template.Labels, declared.Labels)
	for label, v := range map[string]string{
		corev1.LabelArchStable: ami.Arch(declared.AmiType), corev1.LabelOSStable: ami.OS(declared.AmiType),
		"eks.amazonaws.com/capacityType": declared.CapacityType,
	} {
		if v != "" {
			template.Labels[label] = v
		}
	}
	effects := map[string]corev1.TaintEffect{
		"NO_SCHEDULE": corev1.TaintEffectNoSchedule, "NO_EXECUTE": corev1.TaintEffectNoExecute,
		"PREFER_NO_SCHEDULE": corev1.TaintEffectPreferNoSchedule,
	}
	for _, t := range declared.Taints {
		template.Taints = append(template.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: effects[t.Effect]})
	}
	if len(declared.InstanceTypes) > 0 {
		template.Choices[corev1.LabelInstanceTypeStable] = declared.InstanceTypes
	}
	return template
}
