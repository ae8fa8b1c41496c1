package awssim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// parameters are those of a query, by dotted names such as LaunchTemplate.Version. An answer spells
// the same structure as XML, so most settings are repeated without being understood.
type parameters map[string]string

// parameters leaves out the protocol's own, and those under the names in except.
func (r *request) parameters(except ...string) parameters {
	all := parameters{}
	for name := range r.Form {
		all[name] = r.FormValue(name)
	}
	all.remove(append(except, "Action", "Version", "AutoScalingGroupName")...)
	return all
}

func (p parameters) remove(names ...string) {
	maps.DeleteFunc(p, func(name, _ string) bool {
		first, _, _ := strings.Cut(name, ".")
		return slices.Contains(names, first)
	})
}

// overlaid returns a copy in which each structure of changes takes the place of its namesake.
func (p parameters) overlaid(changes parameters) parameters {
	result := maps.Clone(p)
	result.remove(changes.names()...)
	maps.Copy(result, changes)
	return result
}

func (p parameters) has(name string) bool { return slices.Contains(p.names(), name) }

// names returns the first part of each name, sorted.
func (p parameters) names() []string {
	var names []string
	for name := range p {
		first, _, _ := strings.Cut(name, ".")
		names = append(names, first)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p parameters) under(prefix string) parameters {
	inner := parameters{}
	for name, value := range p {
		if rest, isUnder := strings.CutPrefix(name, prefix+"."); isUnder {
			inner[rest] = value
		}
	}
	return inner
}

func (p parameters) list(name string) []string {
	var values []string
	for {
		value, exists := p[fmt.Sprintf("%s.member.%d", name, len(values)+1)]
		if !exists {
			return values
		}
		values = append(values, value)
	}
}

// structures is list for a list of structures.
func (p parameters) structures(name string) []parameters {
	var members []parameters
	for {
		member := p.under(fmt.Sprintf("%s.member.%d", name, len(members)+1))
		if len(member) == 0 {
			return members
		}
		members = append(members, member)
	}
}

// number is the named integer, or otherwise if there is none.
func (p parameters) number(name string, otherwise int) int {
	if n, err := strconv.Atoi(p[name]); err == nil {
		return n
	}
	return otherwise
}

func (p parameters) xml() []xmlText {
	var fields []xmlText
	for _, name := range p.names() {
		inner := p.under(name)
		switch {
		case len(inner) == 0:
			fields = append(fields, text(name, p[name]))
		case inner.has("member"):
			members := texts(p.list(name))
			for _, member := range p.structures(name) {
				members = append(members, element("member", member.xml()...))
			}
			fields = append(fields, element(name, members...))
		default:
			fields = append(fields, element(name, inner.xml()...))
		}
	}
	return fields
}

// texts makes the members of a list of strings.
func texts(values []string) []xmlText {
	var members []xmlText
	for _, value := range values {
		members = append(members, text("member", value))
	}
	return members
}
