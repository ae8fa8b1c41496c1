package sim

import (
	"cmp"
	"strings"
)

// An m5.xlarge has so many of each.
const nodeVCPUs, nodeAddresses = nodeMilliCPU / 1000, 15

// Limits are an account's. The zero value of each is ample.
type Limits struct {
	// VCPUs is the quota, and Addresses the size of each subnet.
	VCPUs, Addresses int
	// ZoneWithoutARM offers no such instance type.
	ZoneWithoutARM string
}

// Limit gives the account others. An instance that would pass the quota is not launched.
func (w *World) Limit(limits Limits) {
	w.do(func() {
		w.limits = limits
		w.stir()
	})
}

func isARM(instanceType string) bool { return strings.Contains(instanceType, "g.") }

func (w *World) countInstances(counts func(*instance) bool) (n int) {
	for _, g := range w.groups {
		n += count(g.instances, func(i *instance) bool { return !i.off && counts(i) })
	}
	return n
}

func (w *World) freeAddresses(zone string) int {
	return cmp.Or(w.limits.Addresses, 8000) - nodeAddresses*w.countInstances(func(i *instance) bool { return i.zone == zone })
}

func (w *World) hasRoomForAnInstance() bool {
	withinQuota := w.limits.VCPUs == 0 || nodeVCPUs*(1+w.countInstances(func(*instance) bool { return true })) <= w.limits.VCPUs
	return !w.noCapacity && withinQuota
}
