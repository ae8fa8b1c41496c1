package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

const (
	// connectTimeout covers DNS, TCP, a proxy's tunnel and TLS. A private endpoint swallows packets,
	// so silence at this stage has to count as an answer.
	connectTimeout = 15 * time.Second
	// answerTimeout outlasts the minute after which an API server gives up on a request itself.
	answerTimeout = 70 * time.Second
)

var errConnectTimeout = fmt.Errorf("no connection after %s: %w", connectTimeout, context.DeadlineExceeded)

// Retry makes one request, and repeats it for a few seconds while the server says that it is busy or broken.
// It returns ErrUnreachable if no connection could be made.
func Retry(ctx context.Context, request func(context.Context) error) error {
	transient := func(err error) bool {
		return ctx.Err() == nil && (apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) ||
			apierrors.IsServiceUnavailable(err) || apierrors.IsServerTimeout(err) || apierrors.IsConflict(err))
	}
	var last error // OnError loses an error that is a deadline
	_ = retry.OnError(wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Steps: 10}, transient, func() error {
		if last == nil || ctx.Err() == nil {
			last = attempt(ctx, request)
		}
		return last
	})
	return last
}

// attempt makes a request, and tells a cluster that is out of reach from one that is slow.
func attempt(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)

	var dialed, connected atomic.Bool
	watchdog := time.AfterFunc(answerTimeout, func() {
		if dialed.Load() && !connected.Load() {
			giveUp(errConnectTimeout)
		}
	})
	defer watchdog.Stop()
	err := request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { dialed.Store(true); watchdog.Reset(connectTimeout) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))

	switch {
	case err == nil, errors.As(err, new(credentialError)):
		return err
	case connected.Load() && errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the cluster took the connection, but was slow to answer (%w)", err)
	case dialed.Load() && !connected.Load() && (isNetworkFailure(err) || errors.Is(context.Cause(ctx), errConnectTimeout)):
		return fmt.Errorf("%w (%w)", ErrUnreachable, err)
	default:
		return err
	}
}

// isNetworkFailure is false for a certificate that is not trusted, and for Ctrl-C.
// An EOF is what a tunnel gives when its far end leads nowhere.
func isNetworkFailure(err error) bool {
	var network net.Error
	return errors.As(err, new(*net.OpError)) && !errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) ||
		errors.Is(err, context.DeadlineExceeded) || errors.As(err, &network) && network.Timeout()
}
