package sim

import (
	"net/http"
	"slices"
	"time"
)

// A feature is one thing that a random story may have.
type feature struct {
	name string
	// odds weighs how often a story has it. Most have 1.
	odds float64
	// stops is true if it gives a roll a good reason to stop.
	stops bool
	// lasts is true of a mishap that may well be there already when a command begins.
	lasts bool
	// Each has one of these. shape changes the program before anything is made, and deploy runs workloads.
	// edit is one or more commands, and befall happens at some step of one of those.
	shape, deploy, edit func(*story)
	befall              func(*story, *Run)
}

// features lists them all, in the order in which they apply.
func features() []feature {
	return slices.Concat(programFeatures(), workloadFeatures(), awkwardFeatures(), balancerFeatures(), edits(), mishaps())
}

func programFeatures() []feature {
	set := func(key string, value any) func(*story) {
		return func(s *story) { s.each(func(c *Component) { c.Drain[key] = value }) }
	}
	return []feature{
		{name: "two-groups", odds: 1.5, shape: func(s *story) { s.second() }},
		{name: "chain", odds: 1.5, shape: func(s *story) { s.second().DependsOn = s.workers }},
		{name: "second-stack", odds: 0.7, shape: func(s *story) {
			s.stacks = append(s.stacks, s.NewStack("other"))
			s.stacks[1].Add(&Component{Name: "others"})
		}},
		{name: "one-node", odds: 0.5, shape: func(s *story) { s.workers.Size = 1 }},
		{name: "more-nodes", odds: 2, shape: func(s *story) { s.workers.Size = 4 + s.pick("more-nodes", 2) }},
		{name: "many-nodes", odds: 0.4, shape: func(s *story) { s.workers.Size = 8 }}, // so that the pace ramps
		{name: "min-size", odds: 1, shape: func(s *story) { s.each(func(c *Component) { c.Min = c.Size - 1 }) }},
		{name: "self-managed", odds: 3, shape: func(s *story) { s.each(func(c *Component) { c.SelfManaged = s.pick(c.Name, 4) > 0 }) }},
		{name: "serial", odds: 1, shape: func(s *story) { s.stack.Serial = true }},
		{name: "karpenter-nodes", odds: 0.7, shape: func(s *story) { s.AddKarpenterNodes(2) }},
		{name: "lagging-watches", odds: 2, shape: func(s *story) { s.read(func() { s.watchLag = slowWatchLag }) }},
		{name: "waves", odds: 2, shape: func(s *story) { set("maxExtraNodes", 1+s.pick("waves", 2))(s) }},
		{name: "no-spare", odds: 1, shape: set("maxExtraNodes", 0)},
		{name: "pace", odds: 2, shape: func(s *story) { s.each(func(c *Component) { c.Pace = 2 + s.pick("pace", 3) }) }},
		{name: "soak", odds: 1.5, shape: set("soak", "5m")},
		{name: "no-rollback", odds: 2, shape: set("rollback", false)},
		{name: "surge", odds: 0.7, shape: set("surge", true)},
		{name: "by-zone", odds: 0.5, shape: set("byZone", true)},
		{name: "canary", odds: 1, stops: true, shape: func(s *story) { s.workers.Drain["pauseAfter"] = 1 }},
		{name: "hooks", odds: 1.5, shape: (*story).addHooks},
		{name: "gate", odds: 0.5, shape: set("gates", []any{map[string]any{"alarm": AlarmName}})},
	}
}

// addHooks has each call take a while to pass.
func (s *story) addHooks() {
	s.each(func(c *Component) { c.Drain["hooks"] = Hooks("beforeRoll", "beforeNode", "afterNode", "afterRoll") })
	s.AnswerHooks(func(call HookCall) int {
		if call.Waited < time.Duration(s.pick("hook "+call.When+call.Node, 90))*time.Second {
			return http.StatusAccepted
		}
		return http.StatusOK
	})
}

func runs(name string, odds float64, wl Workload) feature {
	return feature{name: name, odds: odds, deploy: func(s *story) { s.run(name, wl) }}
}

// workloadFeatures has those that a roll moves with no setting.
func workloadFeatures() []feature {
	return []feature{
		runs("single", 2, Workload{Replicas: 1}),
		runs("recreate", 0.7, Workload{Replicas: 1, Recreate: true}),
		runs("no-surge", 0.5, Workload{Replicas: 1, NoSurge: true}),
		runs("wide-step", 1, Workload{Replicas: 5, Step: 2, MinReady: 20 * time.Second}),
		runs("budget", 1.5, Workload{Replicas: 4, MinAvailable: 3}),
		runs("full-budget", 0.7, Workload{Replicas: 2, MinAvailable: 2}),
		runs("stateful", 1.5, Workload{Kind: StatefulSet, Replicas: 3, MaxUnavailable: 1}),
		runs("single-stateful", 1, Workload{Kind: StatefulSet, Replicas: 1}),
		runs("volumes", 1, Workload{Kind: StatefulSet, Replicas: 2, Parallel: true, Volume: true}),
		runs("critical", 0.7, Workload{Replicas: 2, Critical: true}),
		runs("one-per-node", 1, Workload{Replicas: 2, OnePerNode: true}),
		runs("operator", 1, Workload{Kind: Operator, Replicas: 3}),
		runs("primary", 0.7, Workload{Kind: Operator, Replicas: 3, HasPrimary: true}),
		runs("members", 0.7, Workload{Kind: Operator, Replicas: 3, OwnerEach: true, MaxUnavailable: 1}),
		runs("webhook", 0.7, Workload{Namespace: "policy", Replicas: 1, Webhook: true}),
		runs("tolerates-cordon", 0.7, Workload{Replicas: 1, ToleratesAll: true, Recreate: true}),
		runs("daemon", 1.5, Workload{Kind: DaemonSet}),
		runs("log-shipper", 0.7, Workload{Kind: DaemonSet, HostPath: "/var/log", Shutdown: time.Minute}),
		runs("slow-shutdown", 0.3, Workload{Replicas: 1, Shutdown: 18 * time.Minute}),
		runs("time-zone-file", 0.4, Workload{Replicas: 2, HostPath: "/usr/share/zoneinfo/Europe/Berlin"}),
		runs("crashing-before", 0.5, Workload{Replicas: 1, Broken: 1, MaxUnavailable: 1}),
		runs("flapping-before", 0.5, Workload{Replicas: 2, Broken: 1, Has: Flaps}),
		runs("half-broken-daemon", 0.4, Workload{Kind: DaemonSet, WorksIn: zones[0]}),
		{name: "stuck-job", odds: 0.4, deploy: func(s *story) {
			s.run("stuck-job", Workload{Kind: Job, Replicas: 1, Broken: 1, Has: Creating})
			s.afterStart = append(s.afterStart, func() { time.Sleep(time.Hour) }) // until then it may yet start
		}},
		{name: "jobs", odds: 1, deploy: func(s *story) { s.run("jobs", Workload{Kind: Job, Replicas: 2, RunsFor: 25 * time.Minute}) }},
		{name: "helpers", odds: 0.5, deploy: func(s *story) {
			s.run("helpers", Workload{Kind: Operator, Replicas: 2, OwnedBy: s.run("manager", Workload{Replicas: 2})})
		}},
		{name: "leaders", odds: 0.5, deploy: func(s *story) {
			leaders := s.run("leader", Workload{Kind: StatefulSet, Replicas: 2, Parallel: true})
			s.run("worker", Workload{Kind: StatefulSet, Replicas: 2, OwnerEach: true, Follows: leaders})
		}},
		{name: "never-restarts", odds: 0.5, deploy: func(s *story) {
			s.run("never-restarts", Workload{Kind: Operator, Replicas: 3, NeverRestarts: true})
			s.each(func(c *Component) { c.Drain["evictHeldPods"] = []string{"shop/never-restarts"} })
		}},
		{name: "pinned", odds: 1, deploy: func(s *story) {
			s.each(func(c *Component) {
				s.run("pinned-"+c.Name, Workload{Replicas: 1, Selects: map[string]string{PoolLabel: c.Name}})
			})
		}},
		{name: "autoscaler", odds: 1, deploy: func(s *story) {
			if !s.has("marked-autoscaler") {
				s.addOns = append(s.addOns, s.RunAutoscaler(nil))
			}
		}},
		{name: "marked-autoscaler", odds: 0.3, deploy: func(s *story) {
			s.addOns = append(s.addOns, s.RunAutoscaler(map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}))
		}},
	}
}

// awkwardFeatures has the workloads that must stop a roll, and the images that break some.
func awkwardFeatures() []feature {
	blocks := func(name string, wl Workload, then ...func(*story, *Workload)) feature {
		return feature{name: name, odds: 0.25, stops: true, deploy: func(s *story) {
			blocker := s.run(name, wl)
			s.certainStops = append(s.certainStops, blocker)
			for _, spoil := range then {
				s.afterStart = append(s.afterStart, func() { spoil(s, blocker) })
			}
			s.cures = append(s.cures, func() { s.Delete(blocker) })
		}}
	}
	ails := func(name string, odds float64, ailment Ailment) feature {
		return feature{name: name, odds: odds, stops: true, deploy: func(s *story) {
			for _, wl := range s.deployed {
				if wl.Ails == Healthy && wl.Kind != Job && (s.pick(name+wl.Name, 2) == 0 || len(s.deployed) == 1) {
					wl.Ails, wl.BadImages = ailment, []int{2}
					s.cures = append(s.cures, func() { s.Edit(wl, func() { wl.BadImages = nil }) })
				}
			}
		}}
	}
	return []feature{
		blocks("bare", Workload{Kind: Bare, Replicas: 1}),
		blocks("host-data", Workload{Replicas: 2, HostPath: "/data"}),
		blocks("local-volume", Workload{Kind: StatefulSet, Replicas: 2, Volume: true, Local: true}),
		blocks("held", Workload{Replicas: 1, Annotations: map[string]string{"karpenter.sh/do-not-disrupt": "true"}}),
		blocks("refuses-surge", Workload{Replicas: 1, RefusesSurge: true}),
		blocks("deleted-claim", Workload{Kind: StatefulSet, Replicas: 1, Volume: true}, func(s *story, wl *Workload) { s.DeleteClaim(wl, 0) }),
		blocks("restricted", Workload{Namespace: "vault", Kind: StatefulSet, Replicas: 1}, func(s *story, _ *Workload) { s.Restrict("vault", true) }),
		{name: "zero-budget", odds: 0.7, stops: true, deploy: func(s *story) {
			db := s.run("zero-budget", Workload{Kind: StatefulSet, Replicas: 1, MinAvailable: 1})
			s.relax = func() { s.Edit(db, func() { s.tell("someone relaxes the budget of %s", db); db.MinAvailable = 0 }) }
			s.cures = append(s.cures, s.relax)
		}},
		{name: "sick-image", odds: 0.4, stops: true, deploy: func(s *story) {
			s.Sicken(2)
			s.cures = append(s.cures, func() { s.Sicken() })
		}},
		{name: "tight-quota", odds: 0.4, stops: true, deploy: func(s *story) {
			s.read(func() { s.limits.VCPUs = nodeVCPUs * (2 + s.countInstances(func(*instance) bool { return true })) })
			s.cures = append(s.cures, func() { s.Limit(Limits{}) })
		}},
		ails("bad-image", 1.5, Crashes),
		ails("fails-probe", 0.7, FailsProbe),
		ails("fails-late", 0.7, FailsLate),
		ails("flaps", 0.5, Flaps),
	}
}

func balancerFeatures() []feature {
	exposes := func(name string, replicas int, b Balancer) feature {
		return feature{name: "lb-" + name, odds: 0.35, deploy: func(s *story) {
			b := b
			b.Network, b.InTree = s.has("nlb"), !b.Bound && s.pick("in-tree "+name, 2) == 0
			b.Zonal = b.Network && s.pick("zonal "+name, 4) > 0
			s.Expose(s.declared("lb-"+name, Workload{Replicas: replicas}), &b)
		}}
	}
	return []feature{
		exposes("cluster", 2, Balancer{Route: AnyNode}),
		exposes("ip-single", 1, Balancer{Route: PodIP}),
		exposes("local", 3, Balancer{Route: OwnNode}),
		exposes("local-single", 1, Balancer{Route: OwnNode}),
		exposes("ip", 2, Balancer{Route: PodIP}),
		exposes("ip-gated", 2, Balancer{Route: PodIP, Gated: true}),
		exposes("bound-ip", 2, Balancer{Route: PodIP, Bound: true}),
		exposes("bound-node-port", 2, Balancer{Route: AnyNode, Bound: true}),
		exposes("host-port", 2, Balancer{Route: HostPort}),
		{name: "nlb", odds: 4},
		{name: "elb-denied", odds: 3, shape: func(s *story) {
			if !s.has("lb-host-port") { // a roll cannot do without asking about a group's own
				s.Deny("DescribeLoadBalancers", "DescribeTargetHealth")
			}
		}},
	}
}
