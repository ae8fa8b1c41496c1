package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/eksroll/pulumi-eksroll/tests/lab/internal/proc"
)

// Wipe removes every object that was made since the control plane started. It deletes them in etcd,
// where no finalizer or webhook can hold one back, and the API server's watches pass that on.
func (c *ControlPlane) Wipe(ctx context.Context) error {
	if slices.ContainsFunc(c.processes, (*proc.Process).Exited) {
		return errors.New("a process of the control plane has exited")
	}
	// A controller may act once more on what it last saw, so it takes a few quiet looks.
	quiet := 0
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, keys, err := c.keysCreatedAfter(ctx, c.emptyAt)
		quiet++
		for _, key := range keys {
			quiet, err = 0, errors.Join(err, c.askEtcd(ctx, "deleterange", map[string]any{"key": key}, new(any)))
		}
		return quiet == 3, err
	})
}

func (c *ControlPlane) keysCreatedAfter(ctx context.Context, revision int64) (now int64, keys [][]byte, err error) {
	var answer struct {
		Header struct {
			Revision int64 `json:",string"`
		}
		KVs []struct{ Key []byte }
	}
	everything := map[string]any{"key": []byte("/registry/"), "range_end": []byte("/registry0"), "keys_only": true, "min_create_revision": revision + 1}
	err = c.askEtcd(ctx, "range", everything, &answer)
	for _, kv := range answer.KVs {
		keys = append(keys, kv.Key)
	}
	return answer.Header.Revision, keys, err
}

// askEtcd uses its JSON gateway.
func (c *ControlPlane) askEtcd(ctx context.Context, method string, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcd+"/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answers %s with %s", method, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
