package provider

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/survey"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// Pulumi shows a component nothing of the rest of the program, but constructs those that wait for nothing within a moment of each other.
const constructSpread, planPatience = 2 * time.Second, 20 * time.Second

// surroundings is the preview.Stack of one component.
type surroundings struct {
	run     *run
	state   stackState
	self    *link
	cluster cloud.ClusterRef
}

// creation is a component's first group. nodes is nil if too little is known of them.
type creation struct {
	cluster cloud.ClusterRef
	nodes   *drain.NodeTemplate
}

func creationOf(groups *survey.Component, plan replace.Plan) *creation {
	switch {
	case plan.Action != replace.Create:
		return nil
	case !groups.Kind.Traits().LabelsNodes: // its user data does
		return &creation{cluster: groups.Cluster()}
	}
	return &creation{groups.Cluster(), plan.NodeTemplate()}
}

// announce counts only the first time.
func (l *link) announce(c *creation) {
	l.announced.Do(func() {
		l.creation = c
		close(l.planned)
	})
}

func (s surroundings) GroupsToCome(ctx context.Context) (templates []*drain.NodeTemplate) {
	time.Sleep(constructSpread)
	ctx, cancel := context.WithTimeout(ctx, planPatience)
	defer cancel()
	for _, entry := range s.run.links.Range {
		other := entry.(*link)
		select {
		case <-other.planned:
			if c := other.creation; c != nil && other != s.self && c.cluster == s.cluster {
				templates = append(templates, c.nodes)
			}
		case <-ctx.Done():
		}
	}
	return templates
}

// Declares goes by the name alone, which is all that every kind of resource tells.
func (s surroundings) Declares(workload string) bool {
	_, key, isWorkload := strings.Cut(workload, " ")
	for _, outputs := range s.state {
		isIt := func(name property.Value) bool { return path.Base(value.Text(name)) == path.Base(key) }
		if isWorkload && slices.ContainsFunc(value.Items(outputs.Get(workloadsKey)), isIt) {
			return true
		}
	}
	return false
}

// workloadsKey holds, in a stackState, the names of the Kubernetes objects that a resource stands for.
const workloadsKey = "workloads"

func workloadsOf(outputs property.Map) property.Map {
	names := []property.Value{value.At(outputs, "metadata.name")}
	for _, ofKind := range value.Object(outputs.Get("resourceNames")).All { // of a Helm release
		names = append(names, value.Items(ofKind)...)
	}
	return property.Map{}.Set(workloadsKey, property.New(names))
}
