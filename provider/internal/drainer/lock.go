package drainer

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/eksroll/pulumi-eksroll/provider/internal/drain"
)

// lockName is the Lease that one run at a time holds. It is part of the state format.
const lockName = "eksroll"

// These are the timings of Kubernetes' own controllers. A run stops moving pods after renewDeadline, and is taken for dead after leaseDuration.
const leaseDuration, renewDeadline, retryPeriod = 15 * time.Second, 10 * time.Second, 2 * time.Second

var errLockLapsed = errors.New("the cluster has not answered in time")

// Lock has the run take the cluster's lock for an owner's roll, and keep it until every caller has unlocked. It does not wait.
func (d *Drainer) Lock(owner string) (unlock func()) {
	d.changeLockUsers(func() { d.lockUsers[owner]++ })
	return func() { d.changeLockUsers(func() { d.lockUsers[owner]-- }) }
}

// changeLockUsers then campaigns or resigns, as the rolls need that are not on hold. It returns nil if none does.
func (d *Drainer) changeLockUsers(change func()) *clusterLock {
	d.locking.Lock()
	defer d.locking.Unlock()
	change()
	var needed bool
	for owner, users := range d.lockUsers {
		needed = needed || users > 0 && !d.yielding[owner]
	}
	switch {
	case needed && d.lock == nil:
		d.lock = campaign(d.lifetime, d.client, d.run.holder())
	case !needed && d.lock != nil:
		d.lock.resign()
		d.lock = nil
	}
	return d.lock
}

func (r *loop) takeLock(ctx context.Context) {
	r.lock = r.changeLockUsers(func() { delete(r.yielding, r.roll.Owner) })
	r.lock.awaitAnswer(ctx)
}

// followHold records a hold, and lets go of the lock while it lasts: another stack may have to roll back.
// It reports whether the plan is out of date for that.
func (r *loop) followHold(ctx context.Context, plan drain.Plan) bool {
	if r.noteFirstHold(plan) {
		return true
	}
	changed := r.onHold != plan.OnHold()
	r.onHold = plan.OnHold()
	if changed || r.onHold {
		_ = send(ctx, r.lease.write) // the next decision tries again
	}
	switch {
	case !changed || !r.roll.Stage.Moves():
		return false
	case r.onHold:
		r.changeLockUsers(func() { r.yielding[r.roll.Owner] = true })
		r.lock, r.lockNews, r.floorsKnown, r.roll.Lock = nil, nil, false, drain.Lock{Yielded: true}
	default:
		r.takeLock(ctx)
	}
	return true
}

// noteFirstHold reports whether the plan was made without knowing that the run began under its hold.
func (r *loop) noteFirstHold(plan drain.Plan) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	soFar, looked := r.heldFromTheStart[r.roll.Owner]
	held, known := plan.OnHold() && (soFar || !looked), r.roll.HeldFromTheStart
	r.heldFromTheStart[r.roll.Owner], r.roll.HeldFromTheStart = held, held
	return held && !known
}

// readLock says how the run stands with the lock. Whoever had that before may have left workloads short, so each time
// that the run gets it, it reads the floors of every other roll in the cluster.
func (r *loop) readLock(ctx context.Context) {
	if r.lock == nil {
		return
	}
	if r.roll.Lock.Holder != "" {
		r.roll.LockFreedAt = time.Now()
	}
	r.roll.Lock, r.lockNews = r.lock.state()
	held := r.roll.Lock.Holder == "" && r.roll.Lock.Err == nil
	if held && !r.floorsKnown {
		r.roll.Lock.Err = r.readOtherLedgers(ctx, r.memory.Learn)
	}
	r.floorsKnown = held && r.roll.Lock.Err == nil
}

// clusterLock is client-go's leader election. That tells neither why it fails nor how long ago it last succeeded, so this listens in on its requests.
type clusterLock struct {
	resourcelock.Interface
	client kubernetes.Interface
	stop   context.CancelFunc
	ended  chan struct{}

	mu sync.Mutex
	// renewed is when the last write that succeeded was sent, by the wall clock, which goes on while a laptop sleeps.
	renewed time.Time
	holder  string
	err     error
	// news is closed by the first answer that settles anything, and by each change after it.
	news     chan struct{}
	answered bool
}

func campaign(ctx context.Context, client kubernetes.Interface, identity string) *clusterLock {
	l := &clusterLock{client: client, ended: make(chan struct{}), news: make(chan struct{}), Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: leaseNamespace, Name: lockName}, Labels: map[string]string{managedByLabel: "eksroll"},
		Client: client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
	ctx, l.stop = context.WithCancel(ctx)
	go func() {
		defer close(l.ended)
		for ctx.Err() == nil { // a lock that was lost is taken again
			leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
				Lock: l, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
				Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
			})
		}
	}()
	return l
}

// state returns how the run stands, and a channel that is closed when there is news.
func (l *clusterLock) state() (drain.Lock, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stateLocked(), l.news
}

func (l *clusterLock) stateLocked() drain.Lock {
	switch {
	case l.holder == "" && time.Since(l.renewed) < renewDeadline:
		return drain.Lock{}
	case l.holder == "" && l.err == nil:
		return drain.Lock{Err: errLockLapsed}
	}
	return drain.Lock{Holder: l.holder, Err: l.err}
}

// awaitAnswer keeps a drain from reporting a lock that has yet to be asked for.
func (l *clusterLock) awaitAnswer(ctx context.Context) {
	l.mu.Lock()
	answered, news := l.answered, l.news
	l.mu.Unlock()
	if !answered {
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

func (l *clusterLock) note(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.stateLocked()
	change()
	if after := l.stateLocked(); !l.answered || after.Holder != before.Holder || (after.Err == nil) != (before.Err == nil) {
		close(l.news)
		l.news, l.answered = make(chan struct{}), true
	}
}

func (l *clusterLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)
	switch {
	case err == nil && record.HolderIdentity != "" && record.HolderIdentity != l.Identity():
		l.note(func() { l.holder, l.err = record.HolderIdentity, nil })
	case err != nil && !apierrors.IsNotFound(err):
		l.note(func() { l.err = err })
	}
	return record, raw, err
}

func (l *clusterLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *clusterLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *clusterLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, request func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	sent := time.Now().Round(0)
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	err := send(ctx, func(ctx context.Context) error { return request(ctx, record) }) // which lets it land before resign looks
	switch {
	case err == nil:
		l.note(func() { l.renewed, l.holder, l.err = sent, "", nil })
	case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err): // who won that race, the next Get tells
		l.note(func() { l.err = err })
	}
	return err
}

// resign deletes the Lease, so that the next run need not wait for it to expire.
func (l *clusterLock) resign() {
	l.stop()
	<-l.ended
	ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
	defer cancel()
	leases := l.client.CoordinationV1().Leases(leaseNamespace)
	lease, err := leases.Get(ctx, lockName, metav1.GetOptions{})
	if err == nil && lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == l.Identity() {
		_ = leases.Delete(ctx, lockName, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}})
	}
}
