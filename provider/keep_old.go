package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxExportBytes is far above any stack that Pulumi itself copes with.
const maxExportBytes = 512 << 20

// exported is one resource of `pulumi stack export`.
type exported struct {
	URN                resource.URN
	ID                 string
	Delete             bool
	PendingReplacement bool
	Outputs            struct{ ARN any }

	// text is its JSON, just as the file has it.
	text []byte
}

// KeepOld filters a stack's state so that a component's group is the one that its roll began with, and the
// newer one awaits deletion. Pulumi has no command for that. Every other byte of the state stays as it is.
func KeepOld(component string, in io.Reader, out io.Writer) error {
	if !isComponent(resource.URN(component)) {
		return fmt.Errorf("%q is not the URN of a RollingNodeGroup or a RollingAutoScalingGroup. Copy that from `pulumi stack --show-urns`", component)
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxExportBytes+1))
	if err != nil {
		return err
	}
	state, err := readExport(text)
	if err != nil {
		return err
	}
	if len(state.pending) > 0 {
		return errPending
	}
	rolling, err := state.generationsOf(resource.URN(component))
	if err != nil {
		return err
	}
	_, err = out.Write(rolling.keepOldest(text))
	return err
}

var errPending = errors.New("the state has pending operations, from an update that is running or was killed. " +
	"Let it end, or run `pulumi refresh`, and try again")

func isComponent(urn resource.URN) bool {
	return urn.IsValid() && slices.ContainsFunc(kinds(), func(kind groupKind) bool { return kind.component == urn.Type() })
}

// export is what `pulumi stack export` writes. pending names the resources that an operation was under way on.
type export struct {
	resources []exported
	pending   []resource.URN
}

// generations are a component's groups and Drains in state, newest first.
type generations struct{ groups, drains []exported }

func (e export) generationsOf(component resource.URN) (generations, error) {
	kind, _ := kindOf(component.Type())
	g := generations{withURN(e.resources, childURN(component, kind.group)), withURN(e.resources, childURN(component, drainType))}
	if len(g.groups) == 0 {
		return g, fmt.Errorf("this state has no group under %s. Check the URN, and the stack", component)
	}
	return g, checkGenerations(g.groups)
}

func (g generations) oldest() exported { return g.groups[len(g.groups)-1] }

func (g generations) keepOldest(text []byte) []byte {
	text = swap(text, g.groups[0], g.oldest())
	// A group whose creation failed has no Drain, and an old Drain that has run has left state.
	if i := slices.IndexFunc(g.drains, g.oldest().isGroupOf); i > 0 && !g.drains[0].Delete {
		text = swap(text, g.drains[0], g.drains[i])
	}
	return text
}

func readExport(text []byte) (state export, err error) {
	if len(text) > maxExportBytes {
		return state, fmt.Errorf("the state is larger than %d MiB", maxExportBytes>>20)
	}
	var file struct {
		Version    int
		Deployment struct {
			Resources         []json.RawMessage
			PendingOperations []struct{ Resource struct{ URN resource.URN } } `json:"pending_operations"`
		}
	}
	// The cause is left out because it could quote a secret.
	switch err := json.Unmarshal(text, &file); {
	case err != nil || len(file.Deployment.Resources) == 0:
		return state, errors.New("the state is empty, or not what `pulumi stack export` writes")
	case file.Version != 3 && file.Version != 4:
		return state, fmt.Errorf("the state has version %d, and this release of eksroll knows 3 and 4", file.Version)
	}
	for i, raw := range file.Deployment.Resources {
		r := exported{text: raw}
		if json.Unmarshal(raw, &r) != nil {
			return state, fmt.Errorf("resource %d of the state is not in a form that this release of eksroll knows", i)
		}
		state.resources = append(state.resources, r)
	}
	for _, operation := range file.Deployment.PendingOperations {
		state.pending = append(state.pending, operation.Resource.URN)
	}
	return state, nil
}

func withURN(resources []exported, urn resource.URN) []exported {
	return slices.DeleteFunc(slices.Clone(resources), func(r exported) bool { return r.URN != urn })
}

func checkGenerations(groups []exported) error {
	oldest := groups[len(groups)-1]
	isLive := func(g exported) bool { return !g.Delete }
	switch {
	case !oldest.Delete:
		return fmt.Errorf("no older group awaits deletion: %s is the component's group already, so a revert is all that it takes", oldest.ID)
	case groups[0].Delete || slices.ContainsFunc(groups[1:], isLive) || slices.ContainsFunc(groups, func(g exported) bool { return g.PendingReplacement }):
		return errors.New("the component's groups are not one in use and older ones that await deletion. Run `pulumi up`, and try again")
	case oldest.Outputs.ARN == nil:
		return fmt.Errorf("the oldest group, %s, is one whose creation failed", oldest.ID)
	}
	return nil
}

// isGroupOf goes by the Drain's id, which is its group's name. A managed group's id has its cluster before that.
func (group exported) isGroupOf(drain exported) bool {
	return group.ID == drain.ID || strings.HasSuffix(group.ID, ":"+drain.ID)
}

// swap has one resource await deletion in the place of another.
func swap(text []byte, live, old exported) []byte {
	text = bytes.Replace(text, live.text, withDelete(live.text, true), 1)
	return bytes.Replace(text, old.text, withDelete(old.text, false), 1)
}

// withDelete sets the field `delete` of a JSON object that is known to be valid.
func withDelete(object []byte, flag bool) []byte {
	fields := json.NewDecoder(bytes.NewReader(object))
	_, _ = fields.Token()
	for fields.More() {
		var v json.RawMessage
		key, _ := fields.Token()
		_ = fields.Decode(&v)
		if end := int(fields.InputOffset()); key == "delete" {
			return slices.Concat(object[:end-len(v)], strconv.AppendBool(nil, flag), object[end:])
		}
	}
	firstKey := bytes.IndexByte(object, '"')
	return slices.Concat(object[:firstKey], fmt.Appendf(nil, `"delete": %t,`, flag), object[1:])
}
