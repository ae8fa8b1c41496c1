package report

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/eksroll/pulumi-eksroll/provider/internal/cloud"
	"github.com/eksroll/pulumi-eksroll/provider/internal/gate"
)

// Document is a component's report for machines. docs/report.schema.json describes it, and it changes only by addition.
type Document struct {
	FormatVersion int       `json:"formatVersion"`
	Component     string    `json:"component"`
	Cluster       string    `json:"cluster,omitempty"`
	Preview       bool      `json:"preview"`
	StartedAt     time.Time `json:"startedAt"`
	UpdatedAt     time.Time `json:"updatedAt"`
	Outcome       Outcome   `json:"outcome"`
	Cause         []string  `json:"cause,omitempty"`
	Message       string    `json:"message,omitempty"`
	Groups        struct {
		Old []string `json:"old,omitempty"`
		New string   `json:"new,omitempty"`
	} `json:"groups"`
	Nodes struct {
		Drained   int      `json:"drained"`
		Left      int      `json:"left"`
		LeftNames []string `json:"leftNames,omitempty"`
	} `json:"nodes"`
	Pods struct {
		Moved      int      `json:"moved"`
		Left       int      `json:"left"`
		MovedNames []string `json:"movedNames,omitempty"`
		LostNames  []string `json:"lostNames,omitempty"`
	} `json:"pods"`
	Blockers        []Obstacle  `json:"blockers"`
	Gaps            []Gap       `json:"gaps,omitempty"`
	Notices         []Gap       `json:"notices,omitempty"`
	Forecast        *Forecast   `json:"forecast,omitempty"`
	Gates           []GateState `json:"gates,omitempty"`
	Hooks           []HookState `json:"hooks,omitempty"`
	SoakSecondsLeft int         `json:"soakSecondsLeft,omitempty"`
	RollingBack     bool        `json:"rollingBack,omitempty"`

	failed bool
}

// Outcome is what a run has come to, or what a preview expects of it.
type Outcome string

// The outcomes. A preview has one of the first six, and an update one of the first three or the last five.
const (
	NoRoll     Outcome = "none"
	Deferred   Outcome = "deferred"
	Waiting    Outcome = "waiting"
	WillRoll   Outcome = "will-roll"
	WillStop   Outcome = "will-stop"
	Unknown    Outcome = "unknown"
	Rolling    Outcome = "rolling"
	Done       Outcome = "done"
	Paused     Outcome = "paused"
	Stopped    Outcome = "stopped"
	RolledBack Outcome = "rolled-back"
)

// Obstacle is a blocker for machines.
type Obstacle struct {
	Code   string `json:"code"`
	Object string `json:"object"`
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

// Gap is a workload that will have no Ready pod for a while, or whose move will show in another way.
type Gap struct {
	Object string `json:"object"`
	Reason string `json:"reason"`
}

// GateState is a gate's latest answer.
type GateState struct {
	Index   int          `json:"index"`
	Gate    string       `json:"gate"`
	Verdict gate.Verdict `json:"verdict"`
	Detail  string       `json:"detail,omitempty"`
}

// HookState is a hook's latest reply. One that has not been called has no Verdict.
type HookState struct {
	Index   int          `json:"index"`
	Hook    string       `json:"hook"`
	When    gate.When    `json:"when"`
	Node    string       `json:"node,omitempty"`
	Verdict gate.Verdict `json:"verdict,omitempty"`
	Detail  string       `json:"detail,omitempty"`
}

// Uncalled lists some hooks, but for those that a preview does not know yet.
func Uncalled(hooks []gate.Hook) (states []HookState) {
	for i, hook := range hooks {
		if hook.URL != "" {
			states = append(states, HookState{Index: i, Hook: hook.Name(i), When: hook.When})
		}
	}
	return states
}

// NewDocument is the report of a component with no roll.
func NewDocument(component string) Document {
	return Document{FormatVersion: 1, Component: component, StartedAt: time.Now().UTC(), Outcome: NoRoll, Blockers: []Obstacle{}}
}

// Advance records where a roll stands, unless it has ended.
func (d *Document) Advance(s Status) {
	if !d.failed && (d.Outcome == NoRoll || d.Outcome == Rolling || d.Outcome == Waiting) {
		if d.Outcome == NoRoll && s.NewGroup == "" && len(s.OldGroups) > 0 {
			d.Cause = []string{"the group is being removed"}
		}
		d.Outcome, d.Message = Rolling, s.Note
		if h, _ := s.Barriers.Freeze(); h.Outcome == Waiting {
			d.Outcome = Waiting
		}
		d.show(s)
	}
}

// RecordPreview records a preview. s is nil if the cluster was not looked at.
func (d *Document) RecordPreview(outcome Outcome, s *Status, refusals []string) {
	d.Outcome = outcome
	if s != nil {
		d.show(*s)
	}
	for _, refusal := range refusals {
		d.Blockers = append(d.Blockers, ErrorObstacle(d.Component, refusal))
	}
}

// Postpone records that the edits which need nodes are left to a later run.
func (d *Document) Postpone(outcome Outcome, cause []string, message string) {
	d.Outcome, d.Cause, d.Message = outcome, cause, message
}

// Finish records that the old groups are ready to be deleted.
func (d *Document) Finish() {
	d.Outcome, d.Blockers, d.SoakSecondsLeft = Done, []Obstacle{}, 0
}

// Fail records the first error of a run. Later ones are its echoes.
func (d *Document) Fail(err error) {
	if d.failed {
		return
	}
	d.failed = true
	d.Outcome, d.Message = Stopped, err.Error()
	if refusal := new(Refusal); errors.As(err, &refusal) {
		d.RecordPreview(Stopped, &refusal.Status, refusal.Shortages)
		return
	}
	stop := new(Stop)
	if !errors.As(err, &stop) {
		obstacles := []Obstacle{ErrorObstacle(d.Component, err.Error())}
		if errors.Is(err, cloud.ErrExpired) {
			obstacles = Status{Barriers: Barriers{CredentialsExpired(err)}}.obstacles()
		}
		d.Blockers = append(d.Blockers, obstacles...)
		if d.Preview {
			d.Outcome = WillStop
		}
		return
	}
	d.Message = stop.Error()
	if stop.RolledBack {
		d.Blockers = []Obstacle{}
	}
	if len(stop.Status.OldGroups) > 0 || len(stop.Status.Barriers.faults()) > 0 {
		d.show(stop.Status)
	}
	if stop.RolledBack || stop.Status.Back {
		d.showRollback(stop)
	}
	d.Outcome, d.RollingBack = stop.Outcome(), d.RollingBack && !stop.RolledBack
}

// show keeps the groups' roles as the program has them, also while a rollback has them swapped.
func (d *Document) show(s Status) {
	d.RollingBack = s.Back
	if len(s.OldGroups) > 0 && !s.Back {
		d.Groups.Old, d.Groups.New = s.OldGroups, s.NewGroup
	}
	if !s.Back {
		d.showNodes(s)
	}
	d.Pods.Moved, d.Pods.Left, d.Pods.MovedNames = len(s.Moved), s.PodsLeft, s.Moved
	d.Pods.LostNames, d.Gaps, d.Notices = nil, nil, nil
	for _, b := range sorted(s.Left) {
		if !s.Back {
			d.Pods.LostNames = append(d.Pods.LostNames, b.Subject)
		}
	}
	for _, b := range slices.Compact(sorted(s.Gaps)) {
		d.Gaps = append(d.Gaps, Gap{b.Subject, b.Reason})
	}
	for _, b := range sorted(s.Harms) {
		if notice := (Gap{b.Workload, b.Reason}); !slices.Contains(d.Notices, notice) {
			d.Notices = append(d.Notices, notice)
		}
	}
	d.Blockers, d.SoakSecondsLeft = s.obstacles(), int(math.Ceil(s.SoakLeft().Seconds()))
	if len(s.Gates) > 0 {
		d.Gates = nil
	}
	for _, a := range s.Gates {
		d.Gates = append(d.Gates, GateState{a.Index, a.Gate, a.Verdict, a.Detail})
	}
}

func (d *Document) showNodes(s Status) {
	d.Nodes.Drained, d.Nodes.Left, d.Nodes.LeftNames = s.Drained, s.OldNodes-s.Drained, s.NodesLeft
}

// showRollback counts the nodes as the roll had left them, and advises nothing that has been done already.
func (d *Document) showRollback(stop *Stop) {
	undone := Status{Progress: stop.Undone}
	if stop.For != nil {
		undone = stop.For.Status
	}
	d.showNodes(undone)
	causes := undone.obstacles()
	if undone.Barriers.Gravest().Effect != Aborts {
		for i := range causes {
			causes[i].Remedy = "This is why the roll was taken back. Revert the change, or mend the cause and set " + RetryVariable + "=1."
		}
	}
	for i, o := range d.Blockers {
		if strings.Contains(o.Remedy, "drain.abort") || o.Code == string(UnhealthyGroup) {
			d.Blockers[i].Remedy = "Mend what the reason names, and run the command again to finish the rollback."
		}
	}
	d.Blockers = append(causes, d.Blockers...)
}

func (s Status) obstacles() []Obstacle {
	obstacles := []Obstacle{}
	for _, h := range s.Barriers.faults() {
		obstacles = append(obstacles, Obstacle{Code: string(h.Cause), Object: h.Subject, Reason: cmp.Or(h.Detail, h.Reason), Remedy: h.Remedy})
	}
	for _, b := range slices.Concat(slices.Compact(sorted(s.Blockers)), sorted(s.Ahead)) {
		code, remedy := b.Cause.describe()
		obstacles = append(obstacles, Obstacle{code, b.Subject, b.Node, b.Reason, remedy})
	}
	return obstacles
}

// ErrorObstacle is for what keeps a roll from beginning or going on, and is no pod's doing.
func ErrorObstacle(object, reason string) Obstacle {
	return Obstacle{Code: "error", Object: object, Reason: reason, Remedy: "Do as the reason says, and run the command again."}
}

// describe gives a cause's code, which never changes, and its usual remedy.
func (c Cause) describe() (code, remedy string) {
	const wait = "Wait, or raise drain.stallTimeout."
	text := map[Cause][2]string{
		Misfit:       {"fits-nowhere", "Give the new group a node that suits the pod, or relax the pod's constraints."},
		Webhook:      {"last-webhook-pod", "Add a replica, or let the Deployment surge."},
		Inadmissible: {"replacement-refused", "Make the workload meet the policy that the reason names, or relax that."},
		SurgeRefused: {"surge-refused", "Let eksroll patch the pod, restart the Deployment, or give it strategy: Recreate."},
		Partition:    {"nodes-unreachable", "Restore the old nodes' connection to the control plane."},
		Unstarted:    {"node-not-started", wait},
		Returning:    {"pod-returns", "Take away the pod's toleration of a cordon."},
		Replacement:  {"replacement-not-ready", "Find out why the pod is not Ready on the new nodes, or set drain.abort to move it back."},
		Budget:       {"disruption-budget", "Relax the PodDisruptionBudget, or add a replica."},
		Refused:      {"eviction-refused", "Mend what refuses the request, such as a webhook or RBAC."},
		Bare:         {"bare-pod", "Delete the pod, or set drain.evictBarePods."},
		Held:         {"held-pod", "Name its workload in drain.evictHeldPods."},
		Job:          {"running-job", "Let it end, or name its workload in drain.evictHeldPods."},
		Room:         {"no-room", "Raise the group's desired size, or the quota that the reason names."},
		Silent:       {"node-silent", wait},
		Terminating:  {"pod-terminating", wait},
		Volume:       {"volume-attached", "Look at the volume's CSI driver."},
		Unanswered:   {"request-failed", "Mend what the reason names, and run the command again."},
		Follower:     {"selects-group-name", "Feed the workload the nodeGroupName output, or select by a label of your own."},
		Resizing:     {"group-resizing", wait},
		Balancer:     {"load-balancer", "Wait. If it lasts, look at the health check, and at the new nodes' security groups."},
		LocalData:    {string(LocalDataCode), "Copy the data, and name the workload in drain.evictHeldPods."},
		Restarted:    {"pod-restarted", "Read the pod's previous logs, or set drain.abort to move it back."},
	}[c]
	return text[0], text[1]
}
