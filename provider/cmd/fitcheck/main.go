// Command fitcheck puts questions to the fit check, for the test that holds it against a real scheduler.
// That test is in another module, and cannot import internal packages.
//
// It reads a stream of JSON questions, and answers each with one line.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/eksroll/pulumi-eksroll/provider/internal/fit"
	"github.com/eksroll/pulumi-eksroll/provider/internal/snapshot"
)

// question asks whether a pod's replacement will find a node. The cordoned nodes are the old ones.
type question struct {
	// Objects are the whole cluster.
	Objects []json.RawMessage
	// Pod is namespace/name.
	Pod   string
	Surge bool
}

type answer struct {
	// Reason is empty if the pod fits.
	Reason string
	// Unlabel names the nodes without whose host name it would.
	Unlabel []string
}

func main() {
	if err := serve(json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)); !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

func serve(in *json.Decoder, out *json.Encoder) error {
	for {
		var q question
		if err := in.Decode(&q); err != nil {
			return err
		}
		a, err := q.answer()
		if err != nil {
			return err
		}
		if err := out.Encode(a); err != nil {
			return err
		}
	}
}

func (q question) answer() (answer, error) {
	c := snapshot.NewCluster()
	for _, raw := range q.Objects {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(raw, nil, nil)
		if err != nil {
			return answer{}, err
		}
		c.Put(object, time.Time{})
	}
	if c.Pods[q.Pod] == nil {
		return answer{}, errors.New("no pod " + q.Pod)
	}
	cordoned := func(n *snapshot.Node) bool { return n.Cordoned }
	room := fit.NewRoom(c, slices.DeleteFunc(slices.Clone(c.Nodes), cordoned), fit.Growth{})
	room.Leaving = cordoned

	v := room.Place(c.Pods[q.Pod], q.Surge)
	a := answer{Reason: v.Reason}
	for _, n := range v.Unlabel {
		a.Unlabel = append(a.Unlabel, n.Name)
	}
	return a, nil
}
