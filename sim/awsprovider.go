package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// This is pulumi-aws, for the two kinds of group. Ctrl-C does not stop its steps.

type attributes = map[string]any

// forceNew are the inputs whose change replaces a managed group.
var forceNew = []string{"amiType", "capacityType", "clusterName", "diskSize", "instanceTypes", "nodeRoleArn", "subnetIds"}

const updateTimeout = time.Hour

// nameOf reads a group's id, which for a managed one begins with its cluster.
func nameOf(id string) string { return strings.TrimPrefix(id, clusterName+":") }

// applyGroup is the engine's ignoreChanges and replaceOnChanges around the provider's diff, and the step that follows.
func (m monitor) applyGroup(old, next *stored, req *pulumirpc.RegisterResourceRequest) error {
	next.inputs = next.inputs.Delete("tagsAll") // the provider fills it in
	if old == nil {
		return m.createGroup(nil, next)
	}
	// The engine copies what is ignored from the old inputs, and the provider from the state.
	kept := reset(next.inputs, req.GetIgnoreChanges(), old.inputs)
	config := reset(kept, heeded(req.GetIgnoreChanges(), m.component.SelfManaged), old.outputs)
	changed := changedPaths(plain(old.outputs), plain(config))
	if old.unfinished {
		changed = append(changed, "#initerror")
	}
	replacing := req.GetReplaceOnChanges()
	if !m.component.SelfManaged {
		replacing = slices.Concat(replacing, forceNew)
	}
	for _, path := range changed {
		if slices.ContainsFunc(replacing, func(pattern string) bool { return path == pattern || strings.HasPrefix(path, pattern+".") }) {
			return m.createGroup(old, next) // with nothing ignored
		}
	}
	next.id, next.inputs, next.outputs = old.id, kept, old.outputs
	if len(changed) > 0 && !m.preview() {
		if err := m.updateGroup(next, changed, plain(config)); err != nil {
			return err
		}
	}
	m.commit(old, next, false)
	return nil
}

// heeded are the paths that the provider ignores. It writes a managed group's tags by tagsAll, and compares paths as text.
func heeded(ignored []string, selfManaged bool) []string {
	return filter(ignored, func(path string) bool {
		key, isTag := strings.CutPrefix(path, "tags")
		return selfManaged || !isTag || !strings.HasPrefix(key, "[") && slices.Contains(ignored, "tagsAll"+key)
	})
}

// reset returns some inputs with some paths as they are in another map.
func reset(declared property.Map, paths []string, from property.Map) property.Map {
	inputs, old := resource.ToResourcePropertyMap(declared), resource.ToResourcePropertyMap(from)
	for _, path := range paths {
		must(resource.ParsePropertyPath(path)).Reset(old, inputs)
	}
	return resource.FromResourcePropertyMap(inputs)
}

// changedPaths compares down to the fields of an object. An input that is left out keeps its value, but a tag does not.
func changedPaths(state, config attributes) (changed []string) {
	for key, wanted := range config {
		object, isObject := wanted.(attributes)
		has, _ := state[key].(attributes)
		switch {
		case key == "tags" && !reflect.DeepEqual(tagsOf(state), tagsOf(config)):
			changed = append(changed, key)
		case key == "tags":
		case isObject:
			for _, field := range changedPaths(has, object) {
				changed = append(changed, key+"."+field)
			}
		case !reflect.DeepEqual(state[key], wanted):
			changed = append(changed, key)
		}
	}
	return changed
}

// tagsOf reads a map of tags, or a list.
func tagsOf(group attributes) map[string]string {
	tags := map[string]string{}
	byKey, _ := group["tags"].(attributes)
	for key, value := range byKey {
		tags[key] = value.(string)
	}
	list, _ := group["tags"].([]any)
	for _, tag := range list {
		tags[tag.(attributes)["key"].(string)] = tag.(attributes)["value"].(string)
	}
	return tags
}

func sizesOf(group attributes) [3]int {
	number := func(from attributes, key string) int { return int(from[key].(float64)) }
	if scaling, ok := group["scalingConfig"].(attributes); ok {
		return [3]int{number(scaling, "minSize"), number(scaling, "desiredSize"), number(scaling, "maxSize")}
	}
	return [3]int{number(group, "minSize"), number(group, "desiredCapacity"), number(group, "maxSize")}
}

// createGroup records a group whose wait fails, with only its inputs and its id.
func (m monitor) createGroup(old, next *stored) (err error) {
	w, config := m.world, plain(next.inputs)
	if m.preview() {
		next.outputs = next.inputs
		m.commit(old, next, old != nil)
		return nil
	}
	var g *group
	w.do(func() {
		if m.alive.Err() == nil {
			w.judge.creating(m.component, m.goingBack)
			g = w.newGroup(m.component.self, config)
			m.created = true
			m.wrote()
		}
	})
	if g == nil {
		return errKilled
	}
	if g.managed == nil {
		next.id = g.name
		launched := func() bool {
			return count(g.instances, func(i *instance) bool { return i.state == inService }) >= g.desired
		}
		if !w.await(m.alive, capacityTimeout, launched) {
			err = fmt.Errorf("waiting for Auto Scaling Group (%s) capacity satisfied: timeout", g)
		}
	} else {
		next.id = clusterName + ":" + g.name
		w.await(m.alive, updateTimeout, func() bool { return g.managed.status != ekstypes.NodegroupStatusCreating })
	}
	w.read(func() {
		if g.managed != nil && g.managed.status != ekstypes.NodegroupStatusActive {
			err = fmt.Errorf("waiting for EKS Node Group (%s) create: unexpected state '%s'", g, g.managed.status)
		}
		if config["id"] = next.id; err == nil {
			config = readGroup(g, config)
		}
	})
	next.outputs, next.unfinished = properties(config), err != nil
	m.commit(old, next, old != nil)
	return err
}

func (w *World) newGroup(c *Component, config attributes) *group {
	c.generations++
	sizes := sizesOf(config)
	g := &group{component: c, pool: cmp.Or(c.Pool, c.Name), generation: c.generations, created: time.Now(), min: sizes[0], desired: sizes[1], max: sizes[2], tags: tagsOf(config)}
	if c.SelfManaged {
		g.name, g.image = w.name(config["namePrefix"].(string)), must(strconv.Atoi(config["launchTemplate"].(attributes)["version"].(string)))
	} else {
		g.name, g.image = w.name(config["nodeGroupNamePrefix"].(string)), slices.Index(amiTypes, config["amiType"].(string))
		g.role, g.managed = config["nodeRoleArn"].(string), &nodegroup{status: ekstypes.NodegroupStatusCreating, tags: g.tags, sizes: sizes}
		g.tags = map[string]string{discoveryTag: "true", "eks:nodegroup-name": g.name}
	}
	w.tell("Pulumi creates %s, with %d nodes of image %d", g, g.desired, g.image)
	w.groups = append(w.groups, g)
	w.stir()
	return g
}

// readGroup gives a group's outputs: those in state, with what AWS says now.
func readGroup(g *group, state attributes) attributes {
	outputs := maps.Clone(state)
	if m := g.managed; m != nil {
		maps.Copy(outputs, attributes{
			"arn": g.nodegroupARN(), "nodeGroupName": g.name, "status": m.status, "tags": maps.Clone(m.tags),
			"version": kubernetesVersion, "releaseVersion": releaseOf(g.image), "capacityType": "ON_DEMAND", "diskSize": 20,
			"scalingConfig": attributes{"minSize": m.sizes[0], "desiredSize": m.sizes[1], "maxSize": m.sizes[2]},
			"resources":     []any{attributes{"autoscalingGroups": []any{attributes{"name": g.scalingName()}}}},
		})
		return outputs
	}
	var tags []any
	for _, key := range slices.Sorted(maps.Keys(g.tags)) {
		tags = append(tags, attributes{"key": key, "value": g.tags[key], "propagateAtLaunch": false})
	}
	maps.Copy(outputs, attributes{"arn": g.scalingARN(), "name": g.name, "minSize": g.min, "desiredCapacity": g.desired, "maxSize": g.max, "tags": tags})
	return outputs
}

// updateGroup sends all three sizes of a managed group when one has changed, and only the changed ones of a self-managed group.
func (m monitor) updateGroup(s *stored, changed []string, config attributes) (err error) {
	w := m.world
	var g *group
	w.do(func() {
		if g = w.groupNamed(nameOf(s.id)); g == nil || m.alive.Err() != nil {
			err = errors.New("the group is gone")
			return
		}
		tags, sizes := g.tags, sizesOf(config)
		if g.managed == nil {
			for i, path := range []string{"minSize", "desiredCapacity", "maxSize"} {
				if !slices.Contains(changed, path) {
					sizes[i] = -1
				}
			}
			err = w.resize(g, sizes[0], sizes[1], sizes[2])
		} else if tags = g.managed.tags; sizes != sizesOf(plain(s.outputs)) {
			err = w.updateSizes(g, sizes)
		}
		if slices.Contains(changed, "tags") {
			for key := range tagsOf(plain(s.outputs)) {
				delete(tags, key)
			}
			maps.Copy(tags, tagsOf(config))
		}
	})
	if err != nil {
		return err
	}
	w.await(m.alive, updateTimeout, func() bool { return g.managed == nil || g.managed.status != ekstypes.NodegroupStatusUpdating })
	outputs := plain(s.outputs)
	maps.Copy(outputs, config)
	w.read(func() { s.outputs = properties(readGroup(g, outputs)) })
	return nil
}

func (r *Run) deleteGroup(s *stored) {
	w, name := r.world, nameOf(s.id)
	w.do(func() {
		if g := w.groupNamed(name); g != nil && r.alive.Err() == nil {
			w.deleteGroup(g)
			r.wrote()
		}
	})
	w.await(r.alive, updateTimeout, func() bool { return w.groupNamed(name) == nil })
}
