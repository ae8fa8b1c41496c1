package provider

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

func (r *reader) checkManaged() {
	for key, v := range value.Object(r.inputs.Get("autoScalingGroupTags")).AllStable {
		if key == "" || strings.HasPrefix(key, "aws:") || !v.IsString() && !v.IsComputed() {
			r.refuse("autoScalingGroupTags", "each key must be non-empty and not start with aws:, and each value must be a string")
			break
		}
	}
	r.expect("autoScalingGroupTags", property.Value.IsMap, "must be an object")
	r.flag("rollOnVersionChange")
	if value.At(r.inputs, "scalingConfig.desiredSize").IsNull() && r.inputs.Get("scalingConfig").IsMap() {
		r.refuse("scalingConfig.desiredSize", "is required: give the size that a first group starts at")
	}
}

var (
	clusterName   = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,99}$`)
	versionNumber = regexp.MustCompile(`^[1-9][0-9]*$`)
)

func (r *reader) checkSelfManaged() {
	if name := r.inputs.Get("clusterName"); name.Secret() {
		r.refuse("clusterName", "must not be a secret, since it goes into the group's tags. Pass it through pulumi.unsecret")
	} else if !name.IsComputed() && !clusterName.MatchString(value.Text(name)) {
		r.refuse("clusterName", "is required: give the name, not the ARN, of the EKS cluster that the nodes join")
	}
	if !r.inputs.Get("instanceRefresh").IsNull() {
		r.refuse("instanceRefresh", "it ends nodes with their pods on them, and a roll takes its place. "+
			"Remove it, and set the pace in updateConfig or drain.maxExtraNodes")
	}
	r.expect("tags", property.Value.IsArray, "must be a list of objects with key, value and propagateAtLaunch")
	for _, key := range []string{"autoScalingGroupTags", "rollOnVersionChange"} {
		if !r.inputs.Get(key).IsNull() {
			r.refuse(key, "only a RollingNodeGroup has this input. Remove it")
		}
	}

	const mixed = "mixedInstancesPolicy.launchTemplate."
	r.checkVersion("launchTemplate", r.inputs.Get("launchTemplate"))
	r.checkVersion(mixed+"launchTemplateSpecification", value.At(r.inputs, mixed+"launchTemplateSpecification"))
	for i, override := range value.Items(value.At(r.inputs, mixed+"overrides")) {
		r.checkVersion(fmt.Sprintf("%soverrides[%d].launchTemplateSpecification", mixed, i), value.Object(override).Get("launchTemplateSpecification"))
	}
	r.checkPace()
}

func (r *reader) checkVersion(path string, template property.Value) {
	if version := value.Object(template).Get("version"); template.IsMap() && !version.IsComputed() && !versionNumber.MatchString(value.Text(version)) {
		r.refuse(path+".version", "must be a version number. Under $Latest, $Default or no version, Pulumi sees no change, and the nodes would never roll. "+
			"Write the template's latestVersion or defaultVersion output")
	}
}

// checkPace does for updateConfig what the AWS provider does for a managed group's.
func (r *reader) checkPace() {
	r.expect("updateConfig", property.Value.IsMap, "must be an object")
	inRange := func(v property.Value) bool {
		return v.IsNumber() && v.AsNumber() >= 1 && v.AsNumber() <= 100 && v.AsNumber() == math.Trunc(v.AsNumber())
	}
	given := 0
	for key, v := range value.Object(r.inputs.Get("updateConfig")).AllStable {
		if key != "maxUnavailable" && key != "maxUnavailablePercentage" {
			r.refuse("updateConfig."+key, "there is no such option. The options are maxUnavailable and maxUnavailablePercentage")
			continue
		}
		r.expect("updateConfig."+key, inRange, "must be a whole number from 1 to 100")
		if !v.IsNull() && !v.IsComputed() {
			given++
		}
	}
	if given > 1 {
		r.refuse("updateConfig", "give maxUnavailable or maxUnavailablePercentage, not both")
	}
}
