package awssim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
)

// askedFor returns the field of each member of a list, or every registered instance if the list is empty.
func askedFor(members []parameters, field string, states map[string]string) (ids []string) {
	for _, member := range members {
		ids = append(ids, member[field])
	}
	if len(ids) == 0 {
		return slices.Sorted(maps.Keys(states))
	}
	return ids
}

// frontOf finds a balancer for a call that takes one kind.
func (a *AWS) frontOf(b balancer, kind string) (*front, error) {
	switch f := a.fronts[b]; {
	case b.kind() != kind:
		return nil, invalidQuery("'%s' is not valid for this call", b)
	case f != nil:
		return f, nil
	case kind == classic:
		return nil, refusal(http.StatusBadRequest, "LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", b)
	}
	return nil, refusal(http.StatusBadRequest, "TargetGroupNotFound", "Target groups '%s' not found", b)
}

func (a *AWS) describeTargetHealth(r *request) (any, error) {
	b := balancer(r.FormValue("TargetGroupArn"))
	f, err := a.frontOf(b, targetGroup)
	if err != nil {
		return nil, err
	}
	states := f.states()
	var members []xmlText
	for _, id := range askedFor(r.parameters().structures("Targets"), "Id", states) {
		state, registered := states[id]
		if !registered {
			state = "unused"
		}
		health := []xmlText{text("State", state)}
		if reason := map[string]string{
			"unused": "Target.NotRegistered", "initial": "Elb.InitialHealthChecking",
			"unhealthy": "Target.FailedHealthChecks", "draining": "Target.DeregistrationInProgress",
		}[state]; reason != "" {
			health = append(health, text("Reason", reason))
		}
		described := []xmlText{text("Id", id), text("Port", f.port)}
		if registered && f.Routing == PodIP {
			described = append(described, text("AvailabilityZone", f.byID[id].zone))
		}
		members = append(members, element("member", element("Target", described...), element("TargetHealth", health...)))
	}
	return r.answer(element("TargetHealthDescriptions", members...))
}

func (a *AWS) describeInstanceHealth(r *request) (any, error) {
	b := balancer(r.FormValue("LoadBalancerName"))
	f, err := a.frontOf(b, classic)
	if err != nil {
		return nil, err
	}
	states := f.states()
	var members []xmlText
	for _, id := range askedFor(r.parameters().structures("Instances"), "InstanceId", states) {
		state, reason, description := "OutOfService", "Instance", "Instance has failed its health checks."
		switch states[id] {
		case "":
			return nil, refusal(http.StatusBadRequest, "InvalidInstance", "Could not find EC2 instance %s.", id)
		case healthy:
			state, reason, description = "InService", "N/A", "N/A"
		case draining:
			state, reason, description = "InService", "N/A", "Instance deregistration currently in progress."
		case initial:
			reason, description = "ELB", "Instance registration is still in progress."
		}
		members = append(members,
			element("member", text("InstanceId", id), text("State", state), text("ReasonCode", reason), text("Description", description)))
	}
	return r.answer(element("InstanceStates", members...))
}

// register serves the calls by which a client puts single targets into a balancer of one kind, or takes them out.
func (a *AWS) register(kind string, in bool) handler {
	return func(r *request) (any, error) {
		b, named := balancer(cmp.Or(r.FormValue("TargetGroupArn"), r.FormValue("LoadBalancerName"))), r.parameters()
		f, err := a.frontOf(b, kind)
		if err != nil {
			return nil, err
		}
		for _, member := range slices.Concat(named.structures("Targets"), named.structures("Instances")) {
			id := cmp.Or(member["Id"], member["InstanceId"])
			f.members[id], f.port = in, member.number("Port", f.port)
			for _, g := range a.asgs(r.region) {
				if i := g.instance(id); i != nil {
					i.deregistered[b] = !in
				}
			}
		}
		f.step(b)
		return r.answer()
	}
}
