package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
)

// KeepOldRequest is the command `keep-old --stack`.
type KeepOldRequest struct {
	Stack string
	// Component is a name or a URN.
	Component string
	// Yes is true when nobody is to be asked.
	Yes bool
	In  io.Reader
	Out io.Writer
}

// KeepOldInStack applies KeepOld to the state of a stack of the project in the working directory.
func KeepOldInStack(ctx context.Context, r KeepOldRequest) error {
	before, err := r.pulumi(ctx, nil, "export")
	if err != nil {
		return err
	}
	component, rolling, err := findRoll(before, r.Component)
	if err != nil {
		return err
	}
	aws, old, newest, err := r.askAWS(ctx, component)
	if err != nil {
		return err
	}
	if regrows := lineage.BirthOf(newest).Waves != nil; old.Name == "" || lineage.StageOf(old) == lineage.Relieved || old.Desired == 0 && !regrows {
		return fmt.Errorf("%s has given up its instances, so there is nothing to keep. Revert the change for a fresh group like it", rolling.oldest().ID)
	}
	fmt.Fprintf(r.Out, "This keeps %s as the group of %s, and has the next `pulumi up` delete %s.\n", rolling.oldest().ID, component.Name(), rolling.groups[0].ID)
	if !r.confirmed() {
		return errors.New("nothing was changed. Answer yes, or pass --yes")
	}
	saved := "eksroll-state-" + time.Now().UTC().Format("20060102-150405.000") + ".json"
	if err := os.WriteFile(saved, before, 0o600); err != nil {
		return fmt.Errorf("saving a copy of the state: %w", err)
	}
	fmt.Fprintf(r.Out, "The state as it was is in %s. `pulumi stack import --file` puts it back.\n", saved)
	if now, err := r.pulumi(ctx, nil, "export"); err != nil || !bytes.Equal(now, before) {
		return cmp.Or(err, errors.New("an update has changed the state meanwhile, so nothing was changed. Let it end, and try again"))
	}
	// Either backend refuses an import while an update runs.
	if _, err := r.pulumi(ctx, rolling.keepOldest(before), "import"); err != nil {
		return fmt.Errorf("nothing was changed. If an update is running, let it end. If it was killed, run `pulumi cancel`. %w", err)
	}
	if newest.Name != "" { // or one whose creation failed would pass for a group that Pulumi never recorded
		_ = aws.Record(ctx, newest, lineage.Entry{lineage.RecordedTag: "true"})
	}
	fmt.Fprintln(r.Out, "Now revert the change, and run `pulumi up`.")
	return nil
}

// findRoll lets only a Drain have an operation pending, as after a kill in mid-roll. An import forgets those, and a Drain needs no memory of one.
func findRoll(text []byte, nameOrURN string) (resource.URN, generations, error) {
	state, err := readExport(text)
	if err != nil {
		return "", generations{}, err
	}
	if slices.ContainsFunc(state.pending, func(urn resource.URN) bool { return !urn.IsValid() || urn.Type() != drainType }) {
		return "", generations{}, errPending
	}
	var all, named []string
	for _, r := range state.resources {
		if !isComponent(r.URN) {
			continue
		}
		if all = append(all, string(r.URN)); string(r.URN) == nameOrURN || r.URN.Name() == nameOrURN {
			named = append(named, string(r.URN))
		}
	}
	if len(named) != 1 {
		return "", generations{}, fmt.Errorf("%q names %d of the stack's eksroll components. Give one of these URNs:\n  %s",
			nameOrURN, len(named), strings.Join(all, "\n  "))
	}
	rolling, err := state.generationsOf(resource.URN(named[0]))
	return resource.URN(named[0]), rolling, err
}

// askAWS finds the oldest and the newest of the groups in state, as the identity that the last update had. One that is gone is zero.
func (r KeepOldRequest) askAWS(ctx context.Context, component resource.URN) (aws *site.Site, old, newest cloud.Group, err error) {
	text, err := r.pulumi(ctx, nil, "export", "--show-secrets")
	if err != nil {
		return nil, old, newest, err
	}
	_, rolling, err := findRoll(text, string(component))
	if err != nil {
		return nil, old, newest, err
	}
	drain, err := rolling.lastGeneration()
	if err != nil {
		return nil, old, newest, err
	}
	member, _ := lineage.MemberOf(drain.ARN)
	var family lineage.Family
	if aws, err = site.NewPool(ctx, Network{}).Open(ctx, drain.Access.AWS, member.Kind); err == nil {
		family, err = aws.Generations(ctx, drain.Owner, member)
	}
	if err != nil {
		return nil, old, newest, fmt.Errorf("asking AWS whether the old group still has its instances: %w", err)
	}
	for _, g := range family {
		if named := (exported{ID: g.Name}); rolling.oldest().isGroupOf(named) {
			old = g
		} else if rolling.groups[0].isGroupOf(named) {
			newest = g
		}
	}
	return aws, old, newest, nil
}

// lastGeneration reads the newest Drain's inputs, from an export that shows its secrets.
func (g generations) lastGeneration() (generation roll.Generation, err error) {
	var drain struct {
		Inputs struct {
			GroupARN, Owner shown[string]
			Access          shown[roll.Access]
		}
	}
	if len(g.drains) == 0 || json.Unmarshal(g.drains[0].text, &drain) != nil {
		return generation, errors.New("the component has no Drain in state that this release of eksroll can read. Run `pulumi up`, and try again")
	}
	return roll.Generation{ARN: drain.Inputs.GroupARN.value, Owner: drain.Inputs.Owner.value, Access: drain.Inputs.Access.value}, nil
}

// shown is a value of such an export, where a secret is an object with the value's JSON as its plaintext.
type shown[T any] struct{ value T }

func (s *shown[T]) UnmarshalJSON(text []byte) error {
	var secret struct{ Plaintext string }
	if json.Unmarshal(text, &secret) == nil && secret.Plaintext != "" {
		text = []byte(secret.Plaintext)
	}
	return json.Unmarshal(text, &s.value)
}

func (r KeepOldRequest) confirmed() bool {
	if r.Yes {
		return true
	}
	fmt.Fprint(r.Out, "Change the state of stack "+r.Stack+"? (yes/no) ")
	answer, _ := bufio.NewReader(r.In).ReadString('\n') // no answer is no
	return slices.Contains([]string{"yes", "y"}, strings.ToLower(strings.TrimSpace(answer)))
}

// pulumi runs a `pulumi stack` command, and returns its output.
func (r KeepOldRequest) pulumi(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "pulumi", slices.Concat([]string{"stack"}, args, []string{"--non-interactive", "--stack=" + r.Stack})...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("`pulumi stack %s`: %w\n%s", args[0], err, strings.TrimSpace(complaint.String()))
	}
	return output, nil
}
