package main

import (
	"fmt"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func preview() {
	fmt.Println("`pulumi preview` of an edit that replaces 45 nodes with 300 pods:")
	fmt.Println("| Resource | The cluster answers | It does not |\n|---|---|---|")
	for _, subject := range []struct {
		title string
		group func(*lab.Lab) lab.Resource
	}{{"aws.eks.NodeGroup", (*lab.Lab).NodeGroup}, {"RollingNodeGroup", (*lab.Lab).RollingNodeGroup}} {
		trial(lab.Options{}, func(t lab.T, l *lab.Lab) {
			stack := l.Stack().Set("workers", sized(subject.group(l), 45))
			stack.Up().Succeeds()
			deploy(t, l, 300/replicas)

			answering := stack.Edit("workers", "amiType", lab.AL2023).Preview().Succeeds()
			l.EKS.MakePrivate()
			silent := stack.Preview().Succeeds()

			fmt.Printf("| `%s` | %.1f s | %.1f s |\n", subject.title, answering.Took.Seconds(), silent.Took.Seconds())
		})
	}
}
