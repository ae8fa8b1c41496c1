package survey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Shortages says why AWS could not launch a plan's new group beside the old, which it would itself say only after twenty minutes.
// Every figure errs towards room. unread is why some of that is not known.
func (c *Component) Shortages(ctx context.Context, plan replace.Plan) (shortages []string, unread error) {
	r := plan.Replacement
	if !r.StartingSize.IsNumber() || r.StartingSize.Secret() || r.Weighted || c.Inputs.Get("instanceTypes").HasSecrets() {
		return nil, nil
	}
	account, unread := c.readAccount(ctx, plan)
	if missing := account.zonesWithoutOffer(); len(missing) > 0 && c.launchesOtherwise(plan, account) {
		shortages = append(shortages, fmt.Sprintf("%s: EC2 offers none of the group's instance types in %s. Add a type that it does, or take that subnet out",
			c.Kind.Traits().SubnetsInput, strings.Join(missing, " or ")))
	}
	need := need{old: r.OldNodes, size: value.Number(r.StartingSize), extra: value.Number(r.StartingSize)}
	if r.Waves != nil {
		need.extra = r.Waves.Extra
	}
	limits := slices.Concat(account.vCPULimit(), account.addressLimit())
	for _, l := range limits {
		if !need.fits(l) {
			shortages = append(shortages, l.says+need.advice(limits, l))
		}
	}
	return shortages, unread
}

// launchesOtherwise is false if the running group shows that AWS gets by with these types in these subnets.
func (c *Component) launchesOtherwise(plan replace.Plan, a account) bool {
	original, _ := c.Family.Original()
	runs := func(t cloud.InstanceType) bool {
		return slices.ContainsFunc(a.old, func(u cloud.Usage) bool { return u.Type == t.Name })
	}
	return !slices.Equal(original.Subnets, slices.Sorted(slices.Values(plan.Subnets()))) || len(a.old) > 0 && !slices.ContainsFunc(a.types, runs)
}

// account is what is known of a region's room for a new group.
type account struct {
	types   []cloud.InstanceType
	subnets []cloud.Subnet
	// offered is nil if it is not known. quotas is nil unless every one is that the group could draw on.
	offered []string
	quotas  map[string]vCPUQuota
	// usage is that of the whole region, and old that of the instances which the roll ends.
	usage, old []cloud.Usage
}

type vCPUQuota struct{ limit, perNode int }

func (c *Component) readAccount(ctx context.Context, plan replace.Plan) (a account, unread error) {
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	var reads errgroup.Group
	aws := c.Site.AWS
	reads.Go(func() (err error) { a.usage, err = aws.RegionUsage(ctx, c.Region); return err })
	if ids := plan.Subnets(); len(ids) > 0 {
		reads.Go(func() (err error) { a.subnets, err = aws.Subnets(ctx, c.Region, ids); return err })
	}
	if a.types, unread = c.instanceTypes(ctx, plan); len(a.types) > 0 {
		reads.Go(func() (err error) { a.quotas, err = c.readQuotas(ctx, plan, a.types); return err })
		reads.Go(func() error {
			var names []string
			for _, t := range a.types {
				names = append(names, t.Name)
			}
			zones, err := aws.ZonesThatOffer(ctx, c.Region, names)
			if err == nil {
				a.offered = append([]string{}, zones...)
			}
			return err
		})
	}
	unread = cmp.Or(unread, reads.Wait())
	for _, u := range a.usage {
		if slices.ContainsFunc(c.Family.Standing(), func(g cloud.Group) bool { return slices.Contains(g.Nodes.Instances, u.Instance) }) {
			a.old = append(a.old, u)
		}
	}
	return a, unread
}

func (c *Component) readQuotas(ctx context.Context, plan replace.Plan, types []cloud.InstanceType) (map[string]vCPUQuota, error) {
	quotas := map[string]vCPUQuota{}
	onDemand, spot := plan.Markets()
	for isSpot, allowed := range map[bool]bool{false: onDemand, true: spot} {
		for _, t := range types {
			if !allowed {
				break
			}
			code := cloud.VCPUQuotaCode(t.Name, isSpot)
			if code == "" || t.CPUs == 0 || c.launching.hasMarket {
				return nil, nil
			}
			quotas[code] = vCPUQuota{perNode: min(int(t.CPUs), cmp.Or(quotas[code].perNode, int(t.CPUs)))}
		}
	}
	for code, quota := range quotas {
		var err error
		if quota.limit, err = c.Site.AWS.VCPUQuota(ctx, c.Region, code); err != nil {
			return nil, err
		}
		quotas[code] = quota
	}
	return quotas, nil
}

func (a account) zonesWithoutOffer() (zones []string) {
	for _, subnet := range a.subnets {
		if a.offered != nil && !slices.Contains(a.offered, subnet.Zone) && !slices.Contains(zones, subnet.Zone) {
			zones = append(zones, subnet.Zone)
		}
	}
	slices.Sort(zones)
	return zones
}

// A limit says how many new nodes it has room for, once so many old ones have ended.
type limit struct {
	says, remedy string
	room         func(ended int) int
}

func (a account) vCPULimit() []limit {
	if len(a.quotas) == 0 || len(a.old) == 0 {
		return nil
	}
	room := func(ended int) (nodes int) {
		for code, quota := range a.quotas {
			nodes += max(0, quota.limit-vCPUs(a.usage, code)+vCPUs(a.old[:min(ended, len(a.old))], code)) / quota.perNode
		}
		return nodes
	}
	codes := strings.Join(slices.Sorted(maps.Keys(a.quotas)), " and ")
	return []limit{{"EC2's vCPU quota " + codes + " has room for " + report.Count(room(0), "more node"), "raise the quota", room}}
}

func vCPUs(usage []cloud.Usage, quota string) (sum int) {
	for _, u := range usage {
		if u.Quota == quota {
			sum += u.VCPUs
		}
	}
	return sum
}

// addressLimit takes a new node to need as many addresses as the old one that has the fewest.
func (a account) addressLimit() []limit {
	if len(a.subnets) == 0 || len(a.old) == 0 {
		return nil
	}
	perNode := max(1, slices.MinFunc(a.old, func(a, b cloud.Usage) int { return a.Addresses - b.Addresses }).Addresses)
	room := func(ended int) (nodes int) {
		for _, subnet := range a.subnets {
			nodes += subnet.Free / perNode
			for _, u := range a.old[:min(ended, len(a.old))] {
				if u.Subnet == subnet.ID {
					nodes++
				}
			}
		}
		return nodes
	}
	says := fmt.Sprintf("the subnets have free addresses for %s, at %d for each", report.Count(room(0), "more node"), perNode)
	return []limit{{says, "add a subnet", room}}
}

// need is a roll's: from so many old nodes to a size, with at most so many extra.
type need struct{ old, size, extra int }

// fits looks at the roll's first moment and its last, between which the room only grows or only shrinks.
func (n need) fits(l limit) bool {
	keptToTheEnd := min(n.old, max(n.old, n.size)+n.extra-n.size)
	return l.room(0) >= min(n.extra, n.size) && l.room(n.old-keptToTheEnd) >= n.size
}

// advice names the most extra nodes that fit all the limits.
func (n need) advice(all []limit, short limit) string {
	text := fmt.Sprintf(", and the new group needs %d. ", n.size)
	if n.extra < n.size {
		text = fmt.Sprintf(", too few for waves of %d. ", n.extra)
	}
	for n.extra--; n.extra >= 0; n.extra-- {
		if !slices.ContainsFunc(all, func(l limit) bool { return !n.fits(l) }) {
			return text + fmt.Sprintf("Set drain.maxExtraNodes: %d to roll in waves, or %s", n.extra, short.remedy)
		}
	}
	return text + "Waves would not fit either, so " + short.remedy
}
