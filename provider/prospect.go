package provider

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// prospectOf describes the new nodes but for their zones, which follow from the subnets. It is nil
// while too little is known of them.
func prospectOf(kind groupKind, r replace.Request, outlook replace.Replacement) (prospect *drain.NodeTemplate, subnets []string) {
	prospect = kind.prospect(r, outlook)
	if prospect == nil {
		return nil, nil
	}
	prospect.Empty = value.Plain(outlook.StartingSize) == 0.0
	if size := outlook.StartingSize; size.IsNumber() && !size.Secret() && !outlook.Weighted {
		prospect.Size = value.Number(size)
	}
	if size := value.At(r.Inputs, r.Shape().Max); size.IsNumber() && !size.Secret() && !outlook.Weighted {
		prospect.Max = value.Number(size)
	}
	if declared := r.Inputs.Get(r.Shape().Subnets); !declared.HasComputed() {
		for _, subnet := range value.Items(declared) {
			subnets = append(subnets, value.Text(subnet))
		}
	}
	return prospect, subnets
}

// selfManagedProspect takes the new nodes to be labelled like the old ones, since that is up to their user data.
func selfManagedProspect(replace.Request, replace.Replacement) *drain.NodeTemplate {
	return &drain.NodeTemplate{Choices: map[string][]string{}}
}

func managedProspect(r replace.Request, outlook replace.Replacement) *drain.NodeTemplate {
	for _, key := range []string{"labels", "taints", "amiType", "instanceTypes", "capacityType"} {
		// A forecast names taints, so it is not given secret ones.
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
	prospect := &drain.NodeTemplate{
		Labels:   map[string]string{},
		Dropped:  slices.Collect(value.Object(r.Prior.Group.Get("labels")).Keys()),
		Choices:  map[string][]string{},
		SameSize: len(declared.InstanceTypes) == 1 && !outlook.NodeSizeChanges,
	}
	maps.Copy(prospect.Labels, declared.Labels)
	for label, v := range map[string]string{
		corev1.LabelArchStable: ami.Arch(declared.AmiType), corev1.LabelOSStable: ami.OS(declared.AmiType),
		"eks.amazonaws.com/capacityType": declared.CapacityType,
	} {
		if v != "" {
			prospect.Labels[label] = v
		}
	}
	effects := map[string]corev1.TaintEffect{
		"NO_SCHEDULE": corev1.TaintEffectNoSchedule, "NO_EXECUTE": corev1.TaintEffectNoExecute, "PREFER_NO_SCHEDULE": corev1.TaintEffectPreferNoSchedule,
	}
	for _, t := range declared.Taints {
		prospect.Taints = append(prospect.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: effects[t.Effect]})
	}
	if len(declared.InstanceTypes) > 0 {
		prospect.Choices[corev1.LabelInstanceTypeStable] = declared.InstanceTypes
	}
	return prospect
}
