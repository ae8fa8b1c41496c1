package awssim

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
)

const groupQuotaCode = "L-6D54EA21"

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
