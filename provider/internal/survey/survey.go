// Package survey is all that Construct asks of AWS and of the cluster: it finds a component's groups, and checks a roll. It changes nothing.
package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/drainer"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
	"github.com/eksroll/pulumi-eksroll/provider/internal/site"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const (
	// Advice is not worth a wait.
	adviceBudget = 2 * time.Second
	// optionalReadBudget bounds a read that a run can do without. A private network may have no route to the service.
	optionalReadBudget = 5 * time.Second
	// PreviewBudget bounds what a preview waits for a cluster that does not answer. One that keeps sending may take longer.
	PreviewBudget = 7 * time.Second
)

// Access is how to reach AWS and the cluster. In a preview, either may not be known yet.
type Access struct {
	roll.Access
	AWSKnown, ClusterKnown bool
}

// Log shows messages under the component.
type Log interface {
	Info(string)
	InfoStatus(string)
	Warning(string)
}

// Component is one component's groups in AWS, and their cluster. What is learnt of them goes into the Request, for replace.Decide.
type Component struct {
	replace.Request
	Access Access
	Log    Log
	// Site is nil unless Surveyed.
	Site *site.Site

	launching *launching
}

// Find looks for the component's groups in AWS. A preview, and a run with drain.skip, can do without.
func Find(ctx context.Context, sites *site.Pool, program replace.Program, prior replace.Prior, owner string, access Access, log Log) (*Component, error) {
	unseen := replace.Observed{Region: access.AWS.Region}
	c := &Component{Access: access, Log: log, Request: replace.Request{
		Program: program, Prior: prior, Observed: unseen, Owner: owner,
	}}
	if err := c.findFamily(ctx, sites); err != nil {
		if !c.Preview && !c.Skip {
			return nil, fmt.Errorf("looking for this component's groups in %s: %w", c.Kind.Service(), err)
		}
		c.Site, c.Observed = nil, unseen
		if prior.Exists() && !c.Skip {
			log.Warning(c.Kind.Service() + " could not be read, so this preview may leave out a roll that is under way: " + err.Error())
		}
	}
	c.pinTemplateVersion(ctx)
	return c, nil
}

// Replan is Plan after something has changed the groups.
func (c *Component) Replan(ctx context.Context, sites *site.Pool) (replace.Plan, error) {
	if err := c.findFamily(ctx, sites); err != nil {
		return replace.Plan{}, err
	}
	return c.Plan(ctx), nil
}

// Plan decides what the run is. A first plan says what else is worth reading.
func (c *Component) Plan(ctx context.Context) replace.Plan {
	plan := replace.Decide(c.Request)
	c.readLiveSizes(ctx, plan.NeedsLiveSizes)
	if plan.NeedsFacts {
		c.readFacts(ctx)
	}
	return replace.Decide(c.Request)
}

// pinTemplateVersion puts a number in the place of $Latest or $Default, so that rollOnVersionChange can tell a change.
func (c *Component) pinTemplateVersion(ctx context.Context) {
	if !c.RollsOnMovingVersion() {
		return
	}
	c.readFacts(ctx)
	if c.Facts.Template != nil {
		c.PinVersion(c.Facts.Template.Version)
	}
}

func (c *Component) findFamily(ctx context.Context, sites *site.Pool) (err error) {
	if !c.Access.AWSKnown {
		return nil
	}
	if c.Preview {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, PreviewBudget)
		defer cancel()
	}
	if c.Site, err = sites.Open(ctx, c.Access.AWS, c.Kind); err != nil {
		return err
	}
	c.Surveyed, c.Region = true, c.Site.AWS.Region()
	known := slices.DeleteFunc([]lineage.Member{c.PriorGroup(), c.Prior.GroupOfDrain()}, func(m lineage.Member) bool { return m.Name == "" })
	if cluster := value.Text(c.Prior.Claim.Get("clusterName")); cluster != "" && len(known) == 0 {
		known = append(known, lineage.AnyIn(cloud.ClusterRef{Region: c.Region, Name: cluster}))
	}
	c.Family, err = c.Site.Generations(ctx, c.Owner, known...)
	c.Family = c.WithFailures()
	return err
}

// readLiveSizes puts the Auto Scaling groups' sizes in the place of EKS's, which lag behind an
// autoscaler. To send a lagging size back would end nodes undrained.
func (c *Component) readLiveSizes(ctx context.Context, needed bool) {
	if !c.Kind.Traits().SizeLags {
		return
	}
	budget := adviceBudget
	if needed {
		budget = optionalReadBudget
	}
	reading, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	for i, g := range c.Family {
		capacity, err := c.Site.Capacity(reading, g)
		if err != nil {
			if needed {
				c.Log.Warning("scalingConfig: the live size is taken from EKS, which can lag behind an autoscaler: " + err.Error())
			}
			return
		}
		if capacity.Desired == 0 {
			continue // as for an Auto Scaling group that is missing; to err on the large side ends no node
		}
		c.Family[i].Desired, c.Family[i].Nodes = capacity.Desired, capacity
		c.Family[i].Min, c.Family[i].Max = capacity.Min, capacity.Max
	}
}

// readFacts leaves out what it cannot read: the cluster or the template may be made by this very run.
func (c *Component) readFacts(ctx context.Context) {
	if c.Site == nil {
		return
	}
	budget := adviceBudget
	if c.Prior.Exists() && !c.Preview {
		budget = optionalReadBudget // what a replacement inherits depends on the answers
	}
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	var reads errgroup.Group
	if ref := c.Cluster(); ref.Name != "" {
		reads.Go(func() error {
			cluster, err := c.Site.AWS.Cluster(ctx, ref)
			c.Facts.ClusterVersion = cluster.Version
			return err
		})
	}
	id, name, version := c.Template()
	var declared, ran cloud.LaunchTemplate
	if cmp.Or(id, name) != "" && version != "" {
		reads.Go(func() (err error) {
			if declared, err = c.Site.AWS.LaunchTemplate(ctx, c.Region, id, name, version); err == nil {
				c.Facts.Template = &advice.Template{UserData: declared.UserData, ImageID: declared.ImageID, HopLimit: declared.HopLimit, Version: declared.Version}
			}
			return err
		})
		if original, _ := c.Family.Original(); original.TemplateID != "" && len(c.Family.Standing()) > 1 {
			reads.Go(func() (err error) {
				ran, err = c.Site.AWS.LaunchTemplate(ctx, c.Region, original.TemplateID, "", original.TemplateVersion)
				return err
			})
		}
	}
	_ = reads.Wait()
	c.TemplateRestored = ran.Contents != "" && ran.Contents == declared.Contents
}

// CheckAccount fails if a group that the AWS provider manages is in another account than we act in.
// There we would find none of the component's groups, and take them all for gone.
func (c *Component) CheckAccount(ctx context.Context, groupARN string) error {
	group, theirs, ok := cloud.ParseGroupARN(groupARN)
	found := c.Live() != nil && c.Live().ARN == groupARN
	if !ok || c.Site == nil || c.Skip || found {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, optionalReadBudget)
	defer cancel()
	// Without an answer, the Drain still fails for not finding the group.
	if ours, err := c.Site.AWS.CallerAccount(ctx); err == nil && ours != theirs {
		return fmt.Errorf("providers: node group %s is in AWS account %s, but eksroll acts in account %s. It cannot see a provider "+
			"that comes from a custom resource as parent, a transform or envVarMappings. "+
			"Pass the AWS provider in the component's `providers` option, with its profile or role among its settings", group.Name, theirs, ours)
	}
	return nil
}

// Route is the cluster that the program puts the group in.
func (c *Component) Route() roll.Route {
	route := roll.Route{
		Cluster: c.Cluster(), Kubeconfig: c.Access.Kubernetes, Groups: c.Family.In(c.Cluster()), Options: c.Settings.Options, LooksOnly: c.Preview,
	}
	route.Options.Force = route.Options.Force || !c.Settings.NoRollback // both delete pods, which RBAC must allow before a roll begins
	if c.Live() != nil && c.Prior.GroupOfDrain().Cluster == route.Cluster {
		route.KnownID = value.Text(c.Prior.Drain.Get("clusterId"))
	}
	return route
}

// Connect reaches that cluster.
func (c *Component) Connect(ctx context.Context) (*drainer.Drainer, error) {
	if c.Site == nil {
		return nil, errors.New("the AWS provider's settings are not known; run `pulumi up` without --target or --exclude")
	}
	cluster, _, err := c.Site.Connect(ctx, c.Route())
	return cluster, err
}
