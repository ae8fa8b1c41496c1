package schema

import "github.com/pulumi/pulumi-go-provider/infer"

// These types repeat the shape of `mixedInstancesPolicy`.

// GroupMixedInstancesPolicy is the `mixedInstancesPolicy` input.
type GroupMixedInstancesPolicy struct {
	InstancesDistribution *GroupInstancesDistribution `pulumi:"instancesDistribution,optional"`
	LaunchTemplate        GroupMixedLaunchTemplate    `pulumi:"launchTemplate"`
}

// Annotate describes the type.
func (t *GroupMixedInstancesPolicy) Annotate(a infer.Annotator) {
	a.Describe(&t, "A launch template with several instance types, or with a share of Spot.")
	a.Describe(&t.InstancesDistribution, "How capacity is split between On-Demand and Spot. Default: all On-Demand.")
	a.Describe(&t.LaunchTemplate, "The template, and the instance types to use it with.")
}

// GroupInstancesDistribution is `mixedInstancesPolicy.instancesDistribution`.
type GroupInstancesDistribution struct {
	OnDemandAllocationStrategy          *string `pulumi:"onDemandAllocationStrategy,optional"`
	OnDemandBaseCapacity                *int    `pulumi:"onDemandBaseCapacity,optional"`
	OnDemandPercentageAboveBaseCapacity *int    `pulumi:"onDemandPercentageAboveBaseCapacity,optional"`
	SpotAllocationStrategy              *string `pulumi:"spotAllocationStrategy,optional"`
	SpotInstancePools                   *int    `pulumi:"spotInstancePools,optional"`
	SpotMaxPrice                        *string `pulumi:"spotMaxPrice,optional"`
}

// Annotate describes the type.
func (t *GroupInstancesDistribution) Annotate(a infer.Annotator) {
	a.Describe(&t, "The split between On-Demand and Spot, and how types are chosen for each.")
	a.Describe(&t.OnDemandAllocationStrategy, "`prioritized` or `lowest-price`. Default: chosen by AWS.")
	a.Describe(&t.OnDemandBaseCapacity, "How much capacity is On-Demand before any is Spot. Default: 0.")
	a.Describe(&t.OnDemandPercentageAboveBaseCapacity, "What percentage of the rest is On-Demand. Default: 100.")
	a.Describe(&t.SpotAllocationStrategy, "How Spot pools are chosen, such as `price-capacity-optimized`. Default: `lowest-price`.")
	a.Describe(&t.SpotInstancePools, "How many of the cheapest pools `lowest-price` uses. Default: 2.")
	a.Describe(&t.SpotMaxPrice, "The most to pay for a unit of Spot capacity for an hour. Default: the On-Demand price.")
}

// GroupMixedLaunchTemplate is `mixedInstancesPolicy.launchTemplate`.
type GroupMixedLaunchTemplate struct {
	LaunchTemplateSpecification GroupLaunchTemplateSpecification `pulumi:"launchTemplateSpecification"`
	Overrides                   []GroupOverride                  `pulumi:"overrides,optional"`
}

// Annotate describes the type.
func (t *GroupMixedLaunchTemplate) Annotate(a infer.Annotator) {
	a.Describe(&t, "A launch template and its variations.")
	a.Describe(&t.LaunchTemplateSpecification, "The template for every override that names none.")
	a.Describe(&t.Overrides, "The instance types, the preferred one first. Default: the template's own.")
}

// GroupLaunchTemplateSpecification is a `launchTemplateSpecification`.
type GroupLaunchTemplateSpecification struct {
	LaunchTemplateID   *string `pulumi:"launchTemplateId,optional"`
	LaunchTemplateName *string `pulumi:"launchTemplateName,optional"`
	Version            *string `pulumi:"version,optional"`
}

// Annotate describes the type.
func (t *GroupLaunchTemplateSpecification) Annotate(a infer.Annotator) {
	a.Describe(&t, "One version of an EC2 launch template, in a mixed instances policy.")
	a.Describe(&t.LaunchTemplateID, "The template's id. Give this or `launchTemplateName`.")
	a.Describe(&t.LaunchTemplateName, "The template's name. Give this or `launchTemplateId`.")
	a.Describe(&t.Version, "A version number, usually the template's `latestVersion` output. It must be given: `$Latest` and `$Default` are refused, since Pulumi would not see them change.")
}

// GroupOverride is one of `mixedInstancesPolicy.launchTemplate.overrides`.
type GroupOverride struct {
	InstanceRequirements        *GroupInstanceRequirements        `pulumi:"instanceRequirements,optional"`
	InstanceType                *string                           `pulumi:"instanceType,optional"`
	LaunchTemplateSpecification *GroupLaunchTemplateSpecification `pulumi:"launchTemplateSpecification,optional"`
	WeightedCapacity            *string                           `pulumi:"weightedCapacity,optional"`
}

// Annotate describes the type.
func (t *GroupOverride) Annotate(a infer.Annotator) {
	a.Describe(&t, "An instance type that the group may use, or a description of several.")
	a.Describe(&t.InstanceRequirements, "What a type must have. Give this or `instanceType`.")
	a.Describe(&t.InstanceType, "One EC2 instance type. Give this or `instanceRequirements`.")
	a.Describe(&t.LaunchTemplateSpecification, "Another template for this type, as for another architecture. Default: the policy's.")
	a.Describe(&t.WeightedCapacity, "How many units of the group's size one such instance counts for. Default: 1.")
}

// GroupInstanceRequirements is an override's `instanceRequirements`.
type GroupInstanceRequirements struct {
	AcceleratorCount                               *IntegerRange `pulumi:"acceleratorCount,optional"`
	AcceleratorManufacturers                       []string      `pulumi:"acceleratorManufacturers,optional"`
	AcceleratorNames                               []string      `pulumi:"acceleratorNames,optional"`
	AcceleratorTotalMemoryMib                      *IntegerRange `pulumi:"acceleratorTotalMemoryMib,optional"`
	AcceleratorTypes                               []string      `pulumi:"acceleratorTypes,optional"`
	AllowedInstanceTypes                           []string      `pulumi:"allowedInstanceTypes,optional"`
	BareMetal                                      *string       `pulumi:"bareMetal,optional"`
	BaselineEbsBandwidthMbps                       *IntegerRange `pulumi:"baselineEbsBandwidthMbps,optional"`
	BurstablePerformance                           *string       `pulumi:"burstablePerformance,optional"`
	CPUManufacturers                               []string      `pulumi:"cpuManufacturers,optional"`
	ExcludedInstanceTypes                          []string      `pulumi:"excludedInstanceTypes,optional"`
	InstanceGenerations                            []string      `pulumi:"instanceGenerations,optional"`
	LocalStorage                                   *string       `pulumi:"localStorage,optional"`
	LocalStorageTypes                              []string      `pulumi:"localStorageTypes,optional"`
	MaxSpotPriceAsPercentageOfOptimalOnDemandPrice *int          `pulumi:"maxSpotPriceAsPercentageOfOptimalOnDemandPrice,optional"`
	MemoryGibPerVcpu                               *NumberRange  `pulumi:"memoryGibPerVcpu,optional"`
	MemoryMib                                      *IntegerRange `pulumi:"memoryMib,optional"`
	NetworkBandwidthGbps                           *NumberRange  `pulumi:"networkBandwidthGbps,optional"`
	NetworkInterfaceCount                          *IntegerRange `pulumi:"networkInterfaceCount,optional"`
	OnDemandMaxPricePercentageOverLowestPrice      *int          `pulumi:"onDemandMaxPricePercentageOverLowestPrice,optional"`
	RequireHibernateSupport                        *bool         `pulumi:"requireHibernateSupport,optional"`
	SpotMaxPricePercentageOverLowestPrice          *int          `pulumi:"spotMaxPricePercentageOverLowestPrice,optional"`
	TotalLocalStorageGb                            *NumberRange  `pulumi:"totalLocalStorageGb,optional"`
	VcpuCount                                      *IntegerRange `pulumi:"vcpuCount,optional"`
}

// Annotate describes the type.
func (t *GroupInstanceRequirements) Annotate(a infer.Annotator) {
	a.Describe(&t, "What an instance type must have. AWS needs `vcpuCount` and `memoryMib`; whatever else is left out narrows nothing, unless it names a default.")
	a.Describe(&t.AcceleratorCount, "How many accelerators it has.")
	a.Describe(&t.AcceleratorManufacturers, "Who may have made them, such as `nvidia`.")
	a.Describe(&t.AcceleratorNames, "Which models they may be, such as `t4`.")
	a.Describe(&t.AcceleratorTotalMemoryMib, "Their memory together, in MiB.")
	a.Describe(&t.AcceleratorTypes, "Which kinds they may be, such as `gpu`.")
	a.Describe(&t.AllowedInstanceTypes, "The only types to consider. `*` is a wildcard.")
	a.Describe(&t.BareMetal, "Whether bare metal is `included`, `excluded` or `required`. Default: `excluded`.")
	a.Describe(&t.BaselineEbsBandwidthMbps, "Its steady bandwidth to EBS, in Mbps.")
	a.Describe(&t.BurstablePerformance, "Whether burstable types are `included`, `excluded` or `required`. Default: `excluded`.")
	a.Describe(&t.CPUManufacturers, "Who may have made its processor, such as `amd`.")
	a.Describe(&t.ExcludedInstanceTypes, "Types never to use. `*` is a wildcard.")
	a.Describe(&t.InstanceGenerations, "`current`, `previous` or both.")
	a.Describe(&t.LocalStorage, "Whether types with an instance store are `included`, `excluded` or `required`.")
	a.Describe(&t.LocalStorageTypes, "`ssd`, `hdd` or both.")
	a.Describe(&t.MaxSpotPriceAsPercentageOfOptimalOnDemandPrice, "The highest Spot price, as a percentage of the best matching type's On-Demand price.")
	a.Describe(&t.MemoryGibPerVcpu, "Its memory for each vCPU, in GiB.")
	a.Describe(&t.MemoryMib, "Its memory, in MiB.")
	a.Describe(&t.NetworkBandwidthGbps, "Its network bandwidth, in Gbps.")
	a.Describe(&t.NetworkInterfaceCount, "How many network interfaces it takes.")
	a.Describe(&t.OnDemandMaxPricePercentageOverLowestPrice, "By what percentage its On-Demand price may exceed the cheapest match's. Default: 20.")
	a.Describe(&t.RequireHibernateSupport, "Whether it must be able to hibernate.")
	a.Describe(&t.SpotMaxPricePercentageOverLowestPrice, "By what percentage its Spot price may exceed the cheapest match's. Default: chosen by AWS.")
	a.Describe(&t.TotalLocalStorageGb, "The size of its instance store, in GB.")
	a.Describe(&t.VcpuCount, "How many vCPUs it has.")
}

// IntegerRange is the bounds on a whole number in `instanceRequirements`.
type IntegerRange struct {
	Max *int `pulumi:"max,optional"`
	Min *int `pulumi:"min,optional"`
}

// Annotate describes the type.
func (t *IntegerRange) Annotate(a infer.Annotator) {
	a.Describe(&t, "The bounds on a whole number.")
	a.Describe(&t.Max, "The most. Default: no bound.")
	a.Describe(&t.Min, "The least. Default: no bound.")
}

// NumberRange is the bounds on a number in `instanceRequirements`.
type NumberRange struct {
	Max *float64 `pulumi:"max,optional"`
	Min *float64 `pulumi:"min,optional"`
}

// Annotate describes the type.
func (t *NumberRange) Annotate(a infer.Annotator) {
	a.Describe(&t, "The bounds on a number.")
	a.Describe(&t.Max, "The most. Default: no bound.")
	a.Describe(&t.Min, "The least. Default: no bound.")
}
