package sim

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/eksroll/pulumi-eksroll/provider"
)

// KeepOld is `keep-old --stack`, through the product's own filter. It reports whether there was an old group to keep.
func (s *Stack) KeepOld(c *Component) (kept bool) {
	type exported struct {
		URN, ID string
		Delete  bool `json:"delete"`
		Outputs map[string]any
	}
	var file struct {
		Version    int
		Deployment struct{ Resources []exported }
	}
	w := s.world
	w.do(func() {
		groups := w.groupsOf(c)
		if len(groups) < 2 || groups[0].ownTags()["eksroll.io/stage"] == "relieved" || groups[0].desired == 0 && c.Drain["maxExtraNodes"] == nil {
			return
		}
		file.Version = 3
		newestFirst := slices.Clone(s.state)
		slices.Reverse(newestFirst)
		for _, r := range newestFirst {
			file.Deployment.Resources = append(file.Deployment.Resources, exported{string(r.urn), r.id, r.replaced, map[string]any{"arn": plain(r.outputs)["arn"]}})
		}
		var filtered bytes.Buffer
		if kept = provider.KeepOld(string(c.urn()), bytes.NewReader(must(json.Marshal(file))), &filtered) == nil; !kept {
			return
		}
		w.tell("someone runs keep-old for %s", c.Name)
		must(file, json.Unmarshal(filtered.Bytes(), &file))
		for i, r := range newestFirst {
			givenUp := !r.replaced && file.Deployment.Resources[i].Delete
			if g := w.groupNamed(nameOf(r.id)); givenUp && g != nil {
				g.ownTags()["eksroll.io/recorded"] = "true"
			}
			r.replaced = file.Deployment.Resources[i].Delete
		}
	})
	return kept
}

// ownTags are those of the resource that Pulumi knows.
func (g *group) ownTags() map[string]string {
	if g.managed != nil {
		return g.managed.tags
	}
	return g.tags
}

// isKept reports whether state has a group as its component's, so that any newer one is no successor.
func (g *group) isKept() bool {
	return slices.ContainsFunc(g.component.stack.state, func(s *stored) bool { return !s.replaced && s.urn.Type() != drainType && nameOf(s.id) == g.name })
}
