package replace

import (
	"strings"
	"testing"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"

	"github.com/eksroll/pulumi-eksroll/provider/internal/advice"
	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/value"
)

const al2023 = `{"amiType": "AL2023_x86_64_STANDARD"}`

// generation is an active group that was made from workers. Tags come as pairs.
func generation(name string, tags ...string) cloud.Group {
	arn := "arn:aws:eks:eu-west-1:123456789012:nodegroup/prod/" + name + "/id"
	member, _ := lineage.MemberOf(arn)
	g := cloud.Group{
		GroupRef: member.GroupRef, ARN: arn, Status: ekstypes.NodegroupStatusActive, Desired: 5,
		Tags: map[string]string{lineage.OwnerTag: "abc"}, Blueprint: cloud.Blueprint{
			AMIType: "AL2_x86_64", NodeRole: "arn:aws:iam::123456789012:role/nodes",
			InstanceTypes: []string{"m5.large", "m5a.large"}, Subnets: []string{"subnet-a", "subnet-b"},
		},
	}
	for i := 0; i < len(tags); i += 2 {
		g.Tags[tags[i]] = tags[i+1]
	}
	return g
}

// successorOf is a group that the edit al2023 made.
func successorOf(old cloud.Group, status ekstypes.NodegroupStatus) cloud.Group {
	g := generation("new", lineage.ReplacesTag, old.ARN)
	g.Status, g.AMIType, g.CreatedAt = status, "AL2023_x86_64_STANDARD", time.Unix(1, 0)
	return g
}

// stack has a group in state, a Drain for another or the same, and a family in EKS.
func stack(t *testing.T, edit string, group, drain cloud.Group, family ...cloud.Group) Request {
	r := declare(parse(t, workers, edit))
	r.Prior = Prior{
		HasGroup: true, Group: parse(t, workers).Set("arn", property.New(group.ARN)).Set("amiType", property.New(group.AMIType)),
		HasDrain: true, Drain: parse(t, `{"owner": "abc", "declaredSize": 3}`).Set("groupArn", property.New(drain.ARN)),
	}
	r.Observed = Observed{Surveyed: true, Region: "eu-west-1", Family: family}
	return r
}

func adopting(t *testing.T, edit string, plain cloud.Group) Request {
	r := stack(t, edit, plain, cloud.Group{}, plain)
	r.Prior = Prior{HasGroup: true, Group: r.Prior.Group, Adopting: true}
	return r
}

func renamed(r Request) Request {
	r.Prior.Renamed = true
	return r
}

func TestWhatARunIs(t *testing.T) {
	old := generation("old")
	next, failed := successorOf(old, ekstypes.NodegroupStatusActive), successorOf(old, ekstypes.NodegroupStatusCreateFailed)
	unrecorded := declare(parse(t, workers))
	unrecorded.Family = lineage.Family{old}

	for name, c := range map[string]struct {
		request Request
		action  Action
		reasons []string
	}{
		"nothing in state":             {declare(parse(t, workers)), Create, nil},
		"a plain group":                {adopting(t, `{}`, old), Adopt, nil},
		"another name":                 {renamed(stack(t, `{}`, old, old, old)), Rename, nil},
		"an edit in place":             {stack(t, `{"labels": {"a": "b"}}`, old, old, old), Keep, nil},
		"a roll that stopped":          {stack(t, al2023, next, next, old, next), Keep, nil},
		"an edit that replaces":        {stack(t, al2023, old, old, old), Roll, []string{"amiType: AL2_x86_64 -> AL2023_x86_64_STANDARD"}},
		"a rotation":                   {stack(t, `{"rotation": "1"}`, old, old, old), Roll, []string{"rotation changed"}},
		"a failed creation":            {stack(t, al2023, failed, old, old, failed), Retry, []string{"its last attempt is CREATE_FAILED"}},
		"an unrecorded first creation": {unrecorded, Retry, []string{"Pulumi has no record of its last attempt"}},
		"an edit undone in mid-roll":   {stack(t, `{}`, next, next, old, next), Revert, []string{"amiType: AL2023_x86_64_STANDARD -> AL2_x86_64"}},
	} {
		plan := Decide(c.request)
		assert.Equal(t, c.action, plan.Action, name)
		assert.Equal(t, c.reasons, plan.Reasons, name)
		assert.NoError(t, plan.Refusal, name)
		assert.NoError(t, plan.TakeoverRefusal, name)
	}
}

// Each case is a way to lose the old group undrained that a Plan closes. Construct and the Drain close the others.
func TestWaysToLoseTheOldGroup(t *testing.T) {
	old, fresh := generation("old"), generation("fresh")
	next, failed := successorOf(old, ekstypes.NodegroupStatusActive), successorOf(old, ekstypes.NodegroupStatusCreateFailed)

	for row, check := range map[string]func(*testing.T){
		"New group is CREATE_FAILED, user retries": func(t *testing.T) {
			r := stack(t, al2023, failed, old, old, failed)
			plan := Decide(r)
			assert.Equal(t, Retry, plan.Action)
			assert.Equal(t, []string{"tags"}, plan.Group.ReplaceOnChanges)
			assert.Empty(t, plan.Group.IgnoreChanges)
			assert.Equal(t, lineage.Family{failed}, plan.FailedAttempts)

			r.Discarded = plan.FailedAttempts
			tags := value.Object(Decide(r).Group.Inputs.Get("tags"))
			assert.Equal(t, old.ARN, value.Text(tags.Get(lineage.ReplacesTag)))
			assert.Contains(t, value.Text(tags.Get(lineage.DeclaredTag)), "retry=", "the tags must differ from the failed attempt's")

			r.Observed = Observed{}
			assert.Contains(t, Decide(r).Group.ReplaceOnChanges, "#initerror", "when EKS cannot be asked")
		},
		"--target or --exclude leaves the Drain out": func(t *testing.T) {
			handover := Decide(stack(t, al2023, old, old, old)).Handover(fresh.GroupRef)
			assert.Equal(t, Handover{Predecessors: []lineage.Predecessor{{ARN: old.ARN, DrainPending: true}}}, handover,
				"with a predecessor, Construct insists on the Drain")
		},
		"The run after either of those": func(t *testing.T) {
			unguarded := generation("old", lineage.StageTag, string(lineage.NoDrainPending))
			handover := Decide(stack(t, al2023, next, old, unguarded, next)).Handover(next.GroupRef)
			assert.Equal(t, Handover{Predecessors: []lineage.Predecessor{{ARN: old.ARN}}, MustDrain: true}, handover)
		},
		"Class and amiType changed in one edit": func(t *testing.T) {
			r := adopting(t, al2023, old)
			plan := Decide(r)
			assert.Equal(t, Adopt, plan.Action)
			assert.Equal(t, append(r.GroupInputs, "tagsAll"), plan.Group.IgnoreChanges)
			assert.Empty(t, plan.Group.ReplaceOnChanges)
			assert.Equal(t, []string{"This run only takes the group over, and touches no node. The next `pulumi up` applies the change to amiType."}, plan.Warnings)
		},
		"Ctrl-C while a group is created, then another edit": func(t *testing.T) {
			handover := Decide(stack(t, `{"diskSize": 50}`, old, old, old, next)).Handover(fresh.GroupRef)
			assert.Equal(t, []lineage.Predecessor{{ARN: old.ARN, DrainPending: true}, {ARN: next.ARN, Stray: true}}, handover.Predecessors)
		},
		"One group's drain ends, another's stalls": func(t *testing.T) {
			plan := Decide(stack(t, al2023, next, next, generation("old", lineage.StageTag, string(lineage.NoDrainPending)), next))
			assert.Equal(t, Keep, plan.Action)
			assert.True(t, plan.Handover(next.GroupRef).MustDrain, "every update looks again")
		},
		"Adopting with --replace": func(t *testing.T) {
			handover := Decide(adopting(t, `{}`, old)).Handover(fresh.GroupRef)
			assert.Equal(t, Handover{Predecessors: []lineage.Predecessor{{ARN: old.ARN}}, MustDrain: true}, handover)
		},
		"Adopting a plain group whose own replacement failed": func(t *testing.T) {
			assert.ErrorContains(t, Decide(adopting(t, al2023, failed)).TakeoverRefusal, "the group to adopt, new, is CREATE_FAILED")
		},
	} {
		t.Run(row, check)
	}
}

func TestATemplateThatThisRunMayEditIsNotJudgedByItsLastVersion(t *testing.T) {
	old := generation("old")
	r := stack(t, `{"amiType": "AL2023_x86_64_STANDARD", "launchTemplate": {"id": "lt-1", "version": "$Latest"}}`, old, old, old)
	r.Preview, r.Facts = true, advice.Facts{Template: &advice.Template{HopLimit: 1}}
	assert.Contains(t, strings.Join(Decide(r).Warnings, "\n"), "hop limit")

	r.TemplateIsOutput = true
	assert.NotContains(t, strings.Join(Decide(r).Warnings, "\n"), "hop limit")
}

func TestARenameWaitsForTheRollToEnd(t *testing.T) {
	old := generation("old")
	next := successorOf(old, ekstypes.NodegroupStatusActive)

	plan := Decide(renamed(stack(t, al2023, next, next, old, next)))

	assert.ErrorContains(t, plan.TakeoverRefusal, "aliases: a roll is under way (old still stands)")
}

func TestANewGroupStartsAtTheLiveSize(t *testing.T) {
	old := generation("old")

	plan := Decide(stack(t, al2023, old, old, old))

	assert.True(t, plan.NeedsLiveSizes)
	assert.Equal(t, old.Desired, value.Number(value.At(plan.Group.Inputs, "scalingConfig.desiredSize")))
	assert.Contains(t, plan.Group.IgnoreChanges, "scalingConfig.desiredSize", "it applies only at birth")
	assert.Equal(t, 3, value.Number(plan.DeclaredSize))
}
