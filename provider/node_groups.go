package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const (
	// Advice is not worth a wait.
	adviceBudget = 2 * time.Second
	// optionalReadBudget bounds a read that a run can do without. A private network may have no route to the service.
	optionalReadBudget = 5 * time.Second
	// previewBudget bounds what a preview waits for a cluster that does not answer.
	previewBudget = 7 * time.Second
	// EKS takes up to ten minutes to delete a group.
	deletionBudget = 20 * time.Minute
)

// nodeGroups is Construct's one way to a component's groups in AWS, and to their cluster.
// What it learns goes into the Request, for replace.Decide.
type nodeGroups struct {
	replace.Request
	*declaration
	log    diagnostics
	report *reportFile
	// site is nil unless Surveyed.
	site *site.Site
}

// survey finds the component's groups in AWS. A preview, and a run with drain.skip, can do without.
func survey(ctx context.Context, d *declaration, prior replace.Prior, sites *site.Pool, log diagnostics) (*nodeGroups, error) {
	n := &nodeGroups{declaration: d, log: log}
	unseen := replace.Observed{Region: d.access.AWS.Region}
	n.Request = replace.Request{Program: d.program, Prior: prior, Observed: unseen, Owner: cmp.Or(prior.Owner(), strings.ToLower(rand.Text()))}
	if err := n.findFamily(ctx, sites); err != nil {
		if !n.Preview && !n.Skip {
			return nil, fmt.Errorf("looking for this component's groups in %s: %w", d.kind.Service(), err)
		}
		n.site, n.Observed = nil, unseen
		if prior.Exists() && !n.Skip {
			n.log.warn(ctx, d.kind.Service()+" could not be read, so this preview may leave out a roll that is under way: "+err.Error())
		}
	}
	n.pinTemplateVersion(ctx)
	return n, nil
}

// pinTemplateVersion puts a number in the place of $Latest or $Default, so that rollOnVersionChange can tell a change.
func (n *nodeGroups) pinTemplateVersion(ctx context.Context) {
	if !n.RollsOnMovingVersion() {
		return
	}
	n.readFacts(ctx)
	if n.Facts.Template != nil {
		moving := value.At(n.Inputs, "launchTemplate.version")
		n.PinnedVersion = value.Text(moving)
		n.Inputs = n.Inputs.Set("launchTemplate", value.With(n.Inputs.Get("launchTemplate"), "version", property.WithGoValue(moving, n.Facts.Template.Version)))
	}
}

func (n *nodeGroups) findFamily(ctx context.Context, sites *site.Pool) (err error) {
	if !n.awsKnown {
		return nil
	}
	if n.Preview {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, previewBudget)
		defer cancel()
	}
	if n.site, err = sites.Open(ctx, n.access.AWS, n.Kind); err != nil {
		return err
	}
	n.Surveyed, n.Region = true, n.site.AWS.Region()
	known := slices.DeleteFunc([]lineage.Member{n.PriorGroup(), n.Prior.GroupOfDrain()}, func(m lineage.Member) bool { return m.Name == "" })
	if cluster := value.Text(n.Prior.Claim.Get("clusterName")); cluster != "" && len(known) == 0 {
		known = append(known, lineage.AnyIn(cloud.ClusterRef{Region: n.Region, Name: cluster}))
	}
	n.Family, err = n.site.Generations(ctx, n.Owner, known...)
	n.Family = n.WithFailures()
	return err
}

// readLiveSizes puts the Auto Scaling groups' sizes in the place of EKS's, which lag behind an
// autoscaler. To send a lagging size back would end nodes undrained.
func (n *nodeGroups) readLiveSizes(ctx context.Context, needed bool) {
	if n.Kind != cloud.Managed {
		return
	}
	budget := adviceBudget
	if needed {
		budget = optionalReadBudget
	}
	reading, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	for i, g := range n.Family {
		capacity, err := n.site.Capacity(reading, g)
		if err != nil {
			if needed {
				n.log.warn(ctx, "scalingConfig: the live size is taken from EKS, which can lag behind an autoscaler: "+err.Error())
			}
			return
		}
		if capacity.Desired == 0 {
			continue // as for an Auto Scaling group that is missing; to err on the large side ends no node
		}
		n.Family[i].Desired = capacity.Desired
	}
}

// readFacts leaves out what it cannot read: the cluster or the template may be made by this very run.
func (n *nodeGroups) readFacts(ctx context.Context) {
	if n.site == nil {
		return
	}
	budget := adviceBudget
	if n.Prior.Exists() && !n.Preview {
		budget = optionalReadBudget // what a replacement inherits depends on the answers
	}
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	var reads errgroup.Group
	if ref := n.Cluster(); ref.Name != "" {
		reads.Go(func() error {
			cluster, err := n.site.AWS.Cluster(ctx, ref)
			n.Facts.ClusterVersion = cluster.Version
			return err
		})
	}
	id, name, version := n.Template()
	var declared, ran cloud.LaunchTemplate
	if cmp.Or(id, name) != "" && version != "" {
		reads.Go(func() (err error) {
			if declared, err = n.site.AWS.LaunchTemplate(ctx, n.Region, id, name, version); err == nil {
				n.Facts.Template = &advice.Template{UserData: declared.UserData, ImageID: declared.ImageID, HopLimit: declared.HopLimit, Version: declared.Version}
			}
			return err
		})
		if original, _ := n.Family.Original(); original.TemplateID != "" && len(n.Family.Standing()) > 1 {
			reads.Go(func() (err error) {
				ran, err = n.site.AWS.LaunchTemplate(ctx, n.Region, original.TemplateID, "", original.TemplateVersion)
				return err
			})
		}
	}
	_ = reads.Wait()
	n.TemplateRestored = ran.Contents != "" && ran.Contents == declared.Contents
}

// checkAccount fails if a group that the AWS provider manages is in another account than we act in.
// There we would find none of the component's groups, and take them all for gone.
func (n *nodeGroups) checkAccount(ctx context.Context, groupARN string) error {
	group, theirs, ok := cloud.ParseGroupARN(groupARN)
	if live := n.Live(); !ok || n.site == nil || n.Skip || live != nil && live.ARN == groupARN {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	// Without an answer, the Drain still fails for not finding the group.
	if ours, err := n.site.AWS.CallerAccount(ctx); err == nil && ours != theirs {
		return fmt.Errorf("providers: node group %s is in AWS account %s, but eksroll acts in account %s. It cannot see a provider "+
			"that comes from a custom resource as parent, a transform or envVarMappings. "+
			"Pass the AWS provider in the component's `providers` option, with its profile or role among its settings", group.Name, theirs, ours)
	}
	return nil
}

// route is the cluster that the program puts the group in.
func (n *nodeGroups) route() roll.Route {
	route := roll.Route{
		Cluster: n.Cluster(), Kubeconfig: n.access.Kubernetes, Groups: n.Family.In(n.Cluster()), Options: n.settings.Options, LooksOnly: n.Preview,
	}
	route.Options.Force = route.Options.Force || n.settings.Rollback // both delete pods, which RBAC must allow before a roll begins
	if n.Live() != nil && n.Prior.GroupOfDrain().Cluster == route.Cluster {
		route.KnownID = value.Text(n.Prior.Drain.Get("clusterId"))
	}
	return route
}

func (n *nodeGroups) connect(ctx context.Context) (*drainer.Drainer, error) {
	if n.site == nil {
		return nil, errors.New("the AWS provider's settings are not known; run `pulumi up` without --target or --exclude")
	}
	cluster, _, err := n.site.Connect(ctx, n.route())
	return cluster, err
}

// prepareRoll makes sure that the cluster and the gates answer, and that AWS has room for a new group.
func (n *nodeGroups) prepareRoll(ctx context.Context, plan replace.Plan) error {
	client, err := n.connect(ctx)
	if err != nil {
		return err
	}
	if live := n.Live(); live != nil && live.Tags[lineage.OwnerTag] == "" { // the cluster may have been out of reach when it was adopted
		if err := n.requireNodes(ctx, client, *live); err != nil {
			return err
		}
	}
	if !plan.UndoesEdit {
		if err := brokenGates(n.askGates(ctx)); err != nil {
			return err
		}
	}
	original, _ := n.Family.In(n.Cluster()).Original()
	if plan.Replacement.Waves != nil {
		if err := n.site.AWS.CheckScaling(ctx, original); err != nil {
			return fmt.Errorf("drain.maxExtraNodes: %w", err)
		}
	}
	n.discard(ctx, client, plan.FailedAttempts)
	if plan.Replacement.Waves != nil {
		if err := n.awaitDiscarded(ctx); err != nil { // their instances may be all the room that the account has
			return err
		}
	}
	return n.reserveQuota(ctx)
}

// askGates passes over those that a preview does not know yet.
func (n *nodeGroups) askGates(ctx context.Context) []gate.Answer {
	if len(n.settings.Gates) == 0 {
		return nil
	}
	gates, err := n.site.Gates(ctx, n.route(), n.settings.Gates)
	if err != nil {
		return nil // the caller hears of the cluster's trouble by itself
	}
	var known []gate.Gate
	for i, spec := range n.settings.Gates {
		if spec.Alarm != "" || spec.URL != "" {
			known = append(known, gates[i])
		}
	}
	return gate.AskAll(ctx, known)
}

func brokenGates(answers []gate.Answer) error {
	var faults []error
	for _, a := range answers {
		if a.Broken {
			faults = append(faults, errors.New(a.Gate+": "+a.Detail))
		}
	}
	return errors.Join(faults...)
}

func (n *nodeGroups) awaitDiscarded(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, deletionBudget)
	defer cancel()
	return n.site.AwaitGone(ctx, n.Discarded)
}

// discard deletes those of the attempts that hold no pod.
func (n *nodeGroups) discard(ctx context.Context, client *drainer.Drainer, attempts lineage.Family) {
	for _, g := range attempts {
		if err := n.site.Discard(ctx, client, n.Owner, n.Family, g); err != nil {
			n.log.warn(ctx, fmt.Sprintf("The earlier attempt %s is kept, and billed, for now: %v", g.Name, err))
			continue
		}
		n.log.inform(ctx, fmt.Sprintf("Deleting the earlier attempt %s, which holds no pod.", g.Name))
		n.Discarded = append(n.Discarded, g)
	}
}

// reserveQuota waits for discarded groups to go only if the roll needs their slots.
func (n *nodeGroups) reserveQuota(ctx context.Context) error {
	certain, err := n.site.AdmitRoll(ctx, n.Cluster(), n.Owner, n.Family, nil)
	if err != nil && len(n.Discarded) > 0 {
		if err := n.awaitDiscarded(ctx); err != nil {
			return err
		}
		certain, err = n.site.AdmitRoll(ctx, n.Cluster(), n.Owner, n.Family, n.Discarded)
	}
	if !certain {
		return nil
	}
	return err
}

// previewQuota takes it that the update will discard the failed attempts.
func (n *nodeGroups) previewQuota(ctx context.Context) error {
	_, err := n.site.AdmitRoll(ctx, n.Cluster(), n.Owner, n.Family, n.Family.FailedAttempts())
	return err
}

// explainFailure points to waves if the new group has failed for want of room. The AWS provider's own error cannot.
func (n *nodeGroups) explainFailure(ctx context.Context, plan replace.Plan) {
	if n.Preview || n.site == nil || !plan.Action.Replaces() || plan.Replacement.Waves != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), adviceBudget)
	defer cancel()
	family, _ := n.site.Generations(ctx, n.Owner, lineage.AnyIn(n.Cluster()))
	if len(family) == 0 {
		return
	}
	if newest := family.ByAge()[len(family)-1]; newest.LacksCapacity() || newest.Short() {
		n.log.warn(ctx, "AWS could not launch all the new nodes beside the old ones; "+report.TryWaves+".")
	}
}

// recordHandover notes in AWS that the Drain in state is about to be replaced.
func (n *nodeGroups) recordHandover(ctx context.Context, current cloud.GroupRef) error {
	if n.Preview {
		return nil
	}
	for _, g := range n.Family.Abandoned() {
		n.log.warn(ctx, report.Abandoned(g))
	}
	g, ok := n.Family.Besides(current).Find(n.Prior.GroupOfDrain())
	if !ok {
		return nil
	}
	if err := roll.RecordDrainReplaced(ctx, n.site, n.Owner, g); err != nil && !n.Skip {
		return err
	}
	return nil
}

// arnOf prefers AWS's word for a group that stays, because state may lack the ARN.
func (n *nodeGroups) arnOf(group registered) property.Value {
	live := n.Live()
	switch arn := group.outputs.Get("arn"); {
	case group.id == "":
		return value.Unknown()
	case value.Text(arn) == "" && live != nil && live.GroupRef == n.ParseGroupID(group.id, live.Cluster.Region):
		return property.New(live.ARN)
	case arn.IsString():
		return property.WithGoValue(arn, n.ARNOf(group.outputs))
	default:
		return arn
	}
}
