package gate

import (
	"context"
	"errors"
)

// askURL fails on any status but 2xx. The body has no say, and is never quoted.
func askURL(ctx context.Context, spec Spec, reach Reach) finding {
	response, err := send(ctx, spec, reach, spec.url(), nil)
	if err != nil {
		found := noAnswer("it", err)
		found.down = !spec.onCluster() && !errors.Is(err, context.Canceled) // on a cluster path, it is the API server that is silent
		return found
	}
	defer response.Body.Close()
	if isSuccess(response) {
		return finding{verdict: Pass, says: answers(response)}
	}
	if found, ok := fromAPIServer(spec, response, readRefusal(response)); ok {
		return found
	}
	return finding{verdict: Fail, says: answers(response)}
}
