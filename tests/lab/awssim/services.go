package awssim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
)

const groupQuotaCode = "L-6D54EA21"

// A LaunchTemplate has versions numbered from 1, which is also its default.
type LaunchTemplate struct {
	ID, Name string
	Versions []TemplateVersion
}

// A TemplateVersion leaves out of its description whatever is zero.
type TemplateVersion struct {
	// UserData is plain text.
	UserData              string
	ImageID, InstanceType string
	HopLimit              int
	SecurityGroup         string
	// NodeLabels and NodeTaints stand for the kubelet's flags in the user data, and are not described.
	NodeLabels map[string]string
	NodeTaints []Taint
}

// AddLaunchTemplate makes a launch template and returns its id.
func (a *AWS) AddLaunchTemplate(name string, versions ...TemplateVersion) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := fmt.Sprintf("lt-%017x", len(a.templates)+1)
	a.templates = append(a.templates, LaunchTemplate{id, name, versions})
	return id
}

// AddTemplateVersion gives the template with this id a new latest version.
func (a *AWS) AddTemplateVersion(id string, version TemplateVersion) {
	a.mu.Lock()
	defer a.mu.Unlock()
	template := a.template(id, "")
	if template == nil {
		a.report(fmt.Errorf("no launch template %s", id))
		return
	}
	template.Versions = append(template.Versions, version)
}

func (a *AWS) template(id, name string) *LaunchTemplate {
	for i, template := range a.templates {
		if template.ID == id || id == "" && template.Name == name {
			return &a.templates[i]
		}
	}
	return nil
}

// resolve turns a number, $Latest or $Default into the number of a version that exists.
func (t *LaunchTemplate) resolve(version string) (number int, exists bool) {
	switch version {
	case "$Latest":
		number = len(t.Versions)
	case "$Default", "":
		number = 1
	default:
		number, _ = strconv.Atoi(version) // Zero does not exist.
	}
	return number, number >= 1 && number <= len(t.Versions)
}

func (a *AWS) describeLaunchTemplateVersions(r *request) (any, error) {
	template := a.template(r.FormValue("LaunchTemplateId"), r.FormValue("LaunchTemplateName"))
	if template == nil {
		return nil, refusal(http.StatusBadRequest, "InvalidLaunchTemplateId.NotFound", "The specified launch template does not exist.")
	}
	wanted := r.list("LaunchTemplateVersion.%d")
	if len(wanted) == 0 {
		for i := range template.Versions {
			wanted = append(wanted, strconv.Itoa(i+1))
		}
	}
	var items []xmlText
	for _, version := range wanted {
		number, exists := template.resolve(version)
		if !exists {
			return nil, refusal(http.StatusBadRequest, "InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s.", version)
		}
		items = append(items, element("item", text("launchTemplateId", template.ID), text("launchTemplateName", template.Name),
			text("versionNumber", number), text("defaultVersion", number == 1), template.Versions[number-1].describe()))
	}
	return element("DescribeLaunchTemplateVersionsResponse", element("launchTemplateVersionSet", items...)), nil
}

func (v TemplateVersion) describe() xmlText {
	var fields []xmlText
	for name, value := range map[string]string{
		"userData": base64.StdEncoding.EncodeToString([]byte(v.UserData)), "imageId": v.ImageID, "instanceType": v.InstanceType,
	} {
		if value != "" {
			fields = append(fields, text(name, value))
		}
	}
	if v.SecurityGroup != "" {
		fields = append(fields, element("securityGroupIdSet", text("item", v.SecurityGroup)))
	}
	if v.HopLimit != 0 {
		fields = append(fields, element("metadataOptions", text("httpPutResponseHopLimit", v.HopLimit)))
	}
	return element("launchTemplateData", fields...)
}

func (a *AWS) getServiceQuota(r *request) (any, error) {
	var in struct{ ServiceCode, QuotaCode string }
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	value := cmp.Or(a.vCPUQuota, 100_000)
	if in.ServiceCode == "eks" && in.QuotaCode == groupQuotaCode {
		value = a.groupQuota
	} else if in.ServiceCode != "ec2" {
		return nil, refusal(http.StatusBadRequest, "NoSuchResourceException", "no quota %s of %s", in.QuotaCode, in.ServiceCode)
	}
	return object{"Quota": object{"ServiceCode": in.ServiceCode, "QuotaCode": in.QuotaCode, "Value": value, "Adjustable": true}}, nil
}

// list collects a query protocol list, whose keys are pattern with 1, 2 and so on.
func (r *request) list(pattern string) []string {
	var values []string
	for {
		value := r.FormValue(fmt.Sprintf(pattern, len(values)+1))
		if value == "" {
			return values
		}
		values = append(values, value)
	}
}

func describeSubnets(r *request) (any, error) {
	var items []xmlText
	for _, id := range r.list("SubnetId.%d") {
		items = append(items, element("item", text("subnetId", id), text("availabilityZone", zoneOf(r.region, id)), text("availableIpAddressCount", 8000)))
	}
	return element("DescribeSubnetsResponse", element("subnetSet", items...)), nil
}

func describeInstanceTypes(r *request) (any, error) {
	var items []xmlText
	for _, name := range r.list("InstanceType.%d") {
		capacity, _ := instanceSize(name)
		arch := map[bool]string{true: "arm64", false: "x86_64"}[graviton.MatchString(name)]
		items = append(items, element("item", text("instanceType", name), element("processorInfo", element("supportedArchitectures", text("item", arch))),
			element("vCpuInfo", text("defaultVCpus", capacity.Cpu().Value())), element("memoryInfo", text("sizeInMiB", capacity.Memory().Value()>>20))))
	}
	return element("DescribeInstanceTypesResponse", element("instanceTypeSet", items...)), nil
}

var graviton = regexp.MustCompile(`^[a-z]+\d+g`)

// describeOfferings has every type in every zone.
func describeOfferings(r *request) (any, error) {
	var items []xmlText
	for _, name := range r.list("Filter.1.Value.%d") {
		for _, letter := range "abcdef" {
			items = append(items, element("item", text("instanceType", name), text("location", r.region+string(letter))))
		}
	}
	return element("DescribeInstanceTypeOfferingsResponse", element("instanceTypeOfferingSet", items...)), nil
}

// zoneOf is the zone that a subnet's last letter names: subnet-b is in us-west-2b.
func zoneOf(region, subnet string) string { return region + subnet[len(subnet)-1:] }
