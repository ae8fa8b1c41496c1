package replace

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/input"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// ReadInputs decodes the settings, and refuses the inputs that are wrong and that the AWS provider will not check.
func (p *Program) ReadInputs(r *input.Reader) {
	shape := p.Shape()
	if !p.Inputs.Get(shape.Name).IsNull() {
		r.Refuse(shape.Name, "the old and the new group run side by side during a roll, so they cannot share a fixed name. "+
			"Write "+shape.NamePrefix+" instead; a running group keeps its name until it next rolls")
	}
	for key := range Tags(p.Inputs).AllStable {
		if strings.HasPrefix(key, lineage.TagPrefix) {
			r.Refuse("tags", "keys that start with "+lineage.TagPrefix+" record the group's lineage. Choose another key")
		}
	}
	for _, path := range []string{"adoptFrom", shape.NamePrefix} {
		r.Expect(path, property.Value.IsString, "must be a string")
	}
	r.Expect("kubeconfig", func(v property.Value) bool { return v.IsString() || v.IsMap() }, "must be a string or an object")
	r.Expect("drain", property.Value.IsMap, "must be an object")
	if p.Inputs.Get("adoptFrom").IsComputed() {
		r.Refuse("adoptFrom", "must be known in preview. Write the URN as a plain string")
	}
	p.checkSizes(r)
	shape.checkInputs(r)
	p.RollOnVersionChange = r.Flag(rollOnVersionChange) || len(shape.versions) > 0 && value.Plain(p.Inputs.Get(rollOnVersionChange)) != false
	p.Settings = r.Settings()
}

// checkSizes does the AWS provider's work, which does not see the sizes that a Drain applies.
func (p *Program) checkSizes(r *input.Reader) {
	shape := p.Shape()
	expect := func(path string, least int, fix string) (property.Value, bool) {
		valid := func(v property.Value) bool { return isWholeNumber(v, least, math.MaxInt32) }
		return r.Expect(path, valid, fmt.Sprintf("must be a whole number, %d or more%s", least, fix))
	}
	toEmpty := ""
	if shape.leastMax > 0 {
		toEmpty = ". To empty the group, set minSize and desiredSize to 0"
	}
	least, hasLeast := expect(shape.Min, 0, "")
	expect(shape.Desired, 0, "")
	most, hasMost := expect(shape.Max, shape.leastMax, toEmpty)
	if hasLeast && hasMost && value.Number(least) > value.Number(most) {
		r.Refuse(shape.Min, "must not be above maxSize")
	}
}

func isWholeNumber(v property.Value, least, most int) bool {
	return v.IsNumber() && v.AsNumber() == math.Trunc(v.AsNumber()) && float64(least) <= v.AsNumber() && v.AsNumber() <= float64(most)
}

func (managed) checkInputs(r *input.Reader) {
	for key, v := range value.Object(r.Inputs.Get("autoScalingGroupTags")).AllStable {
		if key == "" || strings.HasPrefix(key, "aws:") || !v.IsString() && !v.IsComputed() {
			r.Refuse("autoScalingGroupTags", "each key must be non-empty and not start with aws:, and each value must be a string")
			break
		}
	}
	r.Expect("autoScalingGroupTags", property.Value.IsMap, "must be an object")
	if value.At(r.Inputs, "scalingConfig.desiredSize").IsNull() && r.Inputs.Get("scalingConfig").IsMap() {
		r.Refuse("scalingConfig.desiredSize", "is required: give the size that a first group starts at")
	}
}

var (
	validClusterName = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,99}$`)
	versionNumber    = regexp.MustCompile(`^[1-9][0-9]*$`)
)

func (selfManaged) checkInputs(r *input.Reader) {
	if name := r.Inputs.Get("clusterName"); name.Secret() {
		r.Refuse("clusterName", "must not be a secret, since it goes into the group's tags. Pass it through pulumi.unsecret")
	} else if !name.IsComputed() && !validClusterName.MatchString(value.Text(name)) {
		r.Refuse("clusterName", "is required: give the name, not the ARN, of the EKS cluster that the nodes join")
	}
	if !r.Inputs.Get("instanceRefresh").IsNull() {
		r.Refuse("instanceRefresh", "it ends nodes with their pods on them, and a roll takes its place. "+
			"Remove it, and set the pace in updateConfig or drain.maxExtraNodes")
	}
	r.Expect("tags", property.Value.IsArray, "must be a list of objects with key, value and propagateAtLaunch")
	for _, key := range []string{"autoScalingGroupTags", "rollOnVersionChange"} {
		if !r.Inputs.Get(key).IsNull() {
			r.Refuse(key, "only a RollingNodeGroup has this input. Remove it")
		}
	}

	const mixed = "mixedInstancesPolicy.launchTemplate."
	checkVersion(r, "launchTemplate", r.Inputs.Get("launchTemplate"))
	checkVersion(r, mixed+"launchTemplateSpecification", value.At(r.Inputs, mixed+"launchTemplateSpecification"))
	for i, override := range value.Items(value.At(r.Inputs, mixed+"overrides")) {
		path := fmt.Sprintf("%soverrides[%d].launchTemplateSpecification", mixed, i)
		checkVersion(r, path, value.Object(override).Get("launchTemplateSpecification"))
	}
	checkPace(r)
}

func checkVersion(r *input.Reader, path string, template property.Value) {
	version := value.Object(template).Get("version")
	if template.IsMap() && !version.IsComputed() && !versionNumber.MatchString(value.Text(version)) {
		r.Refuse(path+".version", "must be a version number. Under $Latest, $Default or no version, Pulumi sees no change, "+
			"and the nodes would never roll. Write the template's latestVersion or defaultVersion output")
	}
}

// checkPace does for updateConfig what the AWS provider does for a managed group's.
func checkPace(r *input.Reader) {
	r.Expect("updateConfig", property.Value.IsMap, "must be an object")
	inRange := func(v property.Value) bool { return isWholeNumber(v, 1, 100) }
	given := 0
	for key, v := range value.Object(r.Inputs.Get("updateConfig")).AllStable {
		if key != "maxUnavailable" && key != "maxUnavailablePercentage" {
			r.Refuse("updateConfig."+key, "there is no such option. The options are maxUnavailable and maxUnavailablePercentage")
			continue
		}
		r.Expect("updateConfig."+key, inRange, "must be a whole number from 1 to 100")
		if !v.IsNull() && !v.IsComputed() {
			given++
		}
	}
	if given > 1 {
		r.Refuse("updateConfig", "give maxUnavailable or maxUnavailablePercentage, not both")
	}
}
