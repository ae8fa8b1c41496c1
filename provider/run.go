package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/ciutil"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

// run is all that the calls of one Pulumi run share.
type run struct {
	started    time.Time
	console    Console
	hasProgram Flag
	// self is set by Configure, which comes before any other call.
	self instance
	// organization is the stack's, once a Construct has told it.
	organization atomic.Pointer[string]
	sites        *site.Pool
	rolls        *roll.Coordinator
	reports      report.Files
	// links holds a *link for each component's URN.
	links    sync.Map
	previews previews
	// interrupted ends with the first Ctrl-C. The engine cancels no Construct.
	interrupted context.Context
	interrupt   context.CancelFunc

	mu     sync.Mutex
	owners map[string]ownerRecord
	// components are those of the stack that state has, or the run has come to.
	components lineage.Stack
}

// ownerRecord is what the run has seen of one component, by its owner id. Delete is given
// only the inputs that the old Drain was made with; this is how today's reach it.
type ownerRecord struct {
	// constructed is true once Construct has finished, and groupARN is the group as it left it.
	constructed bool
	groupARN    string
	// declared is the Drain as this run declares it, or nil if it has not been checked.
	declared *roll.Generation
	// priorInputs are the Drain's inputs as they were in state.
	priorInputs property.Map
}

func newRun(ctx context.Context, console Console, network Network) *run {
	r := &run{started: time.Now(), console: console, sites: site.NewPool(ctx, network), owners: map[string]ownerRecord{}}
	r.rolls = r.sites.Coordinator()
	r.interrupted, r.interrupt = context.WithCancel(ctx)
	return r
}

func (r *run) record(owner string) ownerRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.owners[owner]
}

func (r *run) noteConstructed(owner, groupARN string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := r.owners[owner]
	record.constructed, record.groupARN = true, groupARN
	r.owners[owner] = record
}

func (r *run) noteChecked(declared *roll.Generation, priorInputs property.Map) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := r.owners[declared.Owner]
	if record.declared == nil { // a replacement is checked twice, the second time without
		record.priorInputs = priorInputs
	}
	record.declared = declared
	r.owners[declared.Owner] = record
}

// ownerOf returns a component's owner id, which is a new one if state has none.
func (r *run) ownerOf(prior replace.Prior, state stackState) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.components.Owners) == 0 {
		for _, kind := range []tokens.Type{drainType, claimType} {
			for _, outputs := range state.ofType(kind) {
				r.components = r.components.With(value.Text(outputs.Get("owner")), value.Text(outputs.Get("groupArn")))
			}
		}
	}
	owner := cmp.Or(prior.Owner(), r.components.NewOwner())
	r.components = r.components.With(owner, value.Text(prior.Group.Get("arn")))
	return owner
}

func (r *run) knownComponents() lineage.Stack {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.components
}

// declaredGroups lists the ARN of every group whose Drain has been checked.
func (r *run) declaredGroups() (arns []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.owners {
		if record.declared != nil {
			arns = append(arns, record.declared.ARN)
		}
	}
	return arns
}

// instance is the provider resource that this process serves. The engine starts a
// process for each, so two instances share no memory even if they are one binary.
type instance struct{ urn, id string }

// reference puts a resource under this instance.
//
// A Drain that named no provider would get the default one for whichever version the
// language host reports or, as for an inline program, the state last held. That is no
// version at a creation and the former one after an upgrade, and so another process
// than the one that runs Construct.
func (i instance) reference() string { return i.urn + resource.URNNameDelimiter + i.id }

// pluginID tells, in state and in tags, which process Pulumi will ask to delete a Drain.
//
// The URN alone decides that: an unversioned provider stays one instance across an
// upgrade. The prefix is fixed, so that the ids which 0.1.0 wrote still match.
func (i instance) pluginID() string {
	sum := sha256.Sum256([]byte(i.urn))
	return "0.1.0-" + hex.EncodeToString(sum[:4])
}

// interruptible is deadline for work inside Construct.
func (r *run) interruptible(ctx context.Context, settings roll.Settings) (context.Context, context.CancelFunc) {
	ctx, cancel := r.deadline(ctx, settings)
	stop := context.AfterFunc(r.interrupted, cancel)
	return ctx, func() { stop(); cancel() }
}

// describeRun is what a cluster is told of the run that a provider belongs to.
func describeRun(provider resource.URN) drainer.Caller {
	host, _ := os.Hostname()
	run := drainer.Caller{Origin: cmp.Or(ciutil.DetectVars().BuildURL, host), ID: strings.ToLower(rand.Text()[:8])}
	if provider.IsValid() {
		run.Stack = string(provider.Project()) + "/" + string(provider.Stack())
	}
	return run
}

// deadline counts drain.timeout from the plugin's start, since a CI job's limit covers the whole run.
func (r *run) deadline(ctx context.Context, settings roll.Settings) (context.Context, context.CancelFunc) {
	if settings.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, r.started.Add(settings.Timeout), report.ErrTimeout)
}
