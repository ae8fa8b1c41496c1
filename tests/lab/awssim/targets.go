package awssim

import (
	"hash/crc32"
	"maps"
	"slices"
	"time"
)

// A load balancer's times, at 120 times the speed of AWS's defaults.
const (
	awsSecond     = time.Second / 120
	checkInterval = 30 * awsSecond
	// A target turns healthy after five checks that pass, and unhealthy after two that fail.
	toHealthy, toUnhealthy = 5 * checkInterval, 2 * checkInterval
	// One that is deregistered gets new requests for a while, and is listed for the whole deregistration delay.
	toSilent, toGone = time.Second, 300 * awsSecond
	// toNotice is how long a target has to have been on its way before anyone is expected to wait for it.
	toNotice = time.Second
)

// The states of a target, in a target group's words.
const (
	initial   = "initial"
	healthy   = "healthy"
	unhealthy = "unhealthy"
	draining  = "draining"
)

// Traffic counts a client's requests. One fails if it reaches a target with nothing behind it, or there is no target.
type Traffic struct{ Sent, Failed int }

// targets are those of one load balancer, by instance id or by address.
type targets struct {
	// network gives them a Network Load Balancer's times, and turns cross-zone balancing off.
	network bool
	byID    map[string]*target
	// leftAt is when each zone last had a healthy target deregistered.
	leftAt map[string]time.Time
	Traffic
}

type target struct {
	state, zone string
	// passes is whether a health check would pass, as it has been since a time. Checks begin at checkedFrom.
	passes             bool
	since, checkedFrom time.Time
	// A draining target gets requests until sentUntil, and is listed until listedUntil.
	sentUntil, listedUntil time.Time
}

// backend is how a target would do now.
type backend struct {
	zone                        string
	registered, passes, answers bool
}

func newTargets(network bool) targets {
	return targets{network: network, byID: map[string]*target{}, leftAt: map[string]time.Time{}}
}

func (ts *targets) states() map[string]string {
	states := map[string]string{}
	for id, t := range ts.byID {
		states[id] = t.state
	}
	return states
}

// settled reports whether no target is about to change, and some are healthy.
func (ts *targets) settled() bool {
	changing := func(t *target) bool { return t.state == draining || t.passes != (t.state == healthy) }
	all := slices.Collect(maps.Values(ts.byID))
	return !slices.ContainsFunc(all, changing) && slices.ContainsFunc(all, func(t *target) bool { return t.state == healthy })
}

// delays are how long a target takes to be registered, and to get no more requests once it is deregistered.
func (ts *targets) delays(id string) (in, out time.Duration) {
	if !ts.network {
		return 0, toSilent
	}
	within180To300 := func(key string) time.Duration {
		return time.Duration(180+crc32.ChecksumIEEE([]byte(key))%121) * awsSecond
	}
	return within180To300("in" + id), within180To300("out" + id)
}

// update registers, checks and deregisters.
func (ts *targets) update(backends map[string]backend, now time.Time) {
	for id, b := range backends {
		if t := ts.byID[id]; b.registered && (t == nil || t.state == draining) {
			in, _ := ts.delays(id)
			ts.byID[id] = &target{state: initial, zone: b.zone, passes: b.passes, since: now, checkedFrom: now.Add(in)}
			if t != nil {
				ts.byID[id].sentUntil = t.sentUntil
			}
		}
	}
	for id, t := range ts.byID {
		switch b, checked := backends[id], min(now.Sub(t.since), now.Sub(t.checkedFrom)); {
		case t.state == draining:
			if now.After(t.listedUntil) {
				delete(ts.byID, id)
			}
		case !b.registered:
			if _, out := ts.delays(id); t.state == healthy {
				t.sentUntil, ts.leftAt[t.zone] = now.Add(out), now
			}
			t.state, t.listedUntil = draining, now.Add(toGone)
		case b.passes != t.passes:
			t.passes, t.since = b.passes, now
		case t.passes && checked > toHealthy:
			t.state = healthy
		case !t.passes && checked > toUnhealthy:
			t.state = unhealthy
		}
	}
}

// send sends each target in use one request. It fails open, as AWS does: with no healthy target, it tries all that are registered.
func (ts *targets) send(backends map[string]backend, now time.Time) {
	chosen := ts.where(func(t *target) bool { return t.state == healthy || now.Before(t.sentUntil) })
	for range ts.zonesLeftEarly(chosen) {
		ts.count(false)
	}
	if len(chosen) == 0 {
		chosen = ts.where(func(t *target) bool { return t.state != draining && !now.Before(t.checkedFrom) })
	}
	if len(chosen) == 0 {
		ts.count(false)
	}
	for _, id := range chosen {
		ts.count(backends[id].answers)
	}
}

// zonesLeftEarly are those whose address leads to no target, because the last was taken out while another there was on its way.
// A zone that has none on its way is taken to be out of DNS in time, since no order of moves could have kept it served.
func (ts *targets) zonesLeftEarly(inUse []string) map[string]bool {
	zones := map[string]bool{}
	for _, t := range ts.byID {
		wasOnItsWay := t.state != draining && t.passes && t.since.Add(toNotice).Before(ts.leftAt[t.zone])
		if ts.network && wasOnItsWay {
			zones[t.zone] = true
		}
	}
	for _, id := range inUse {
		delete(zones, ts.byID[id].zone)
	}
	return zones
}

func (ts *targets) where(match func(*target) bool) (ids []string) {
	for id, t := range ts.byID {
		if match(t) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (ts *targets) count(answered bool) {
	ts.Sent++
	if !answered {
		ts.Failed++
	}
}
