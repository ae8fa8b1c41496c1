package main

import (
	"fmt"
	"slices"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
	"github.com/eksroll/pulumi-eksroll/tests/lab/awssim"
)

func components() {
	fmt.Println("An idle `pulumi preview` of many components in one cluster:")
	fmt.Println("| Components | DescribeNodegroup calls | Calls a group | Time |\n|---|---|---|---|")
	for _, count := range []int{20, 50} {
		trial(lab.Options{}, func(_ lab.T, l *lab.Lab) {
			l.AWS.SetGroupQuota(100)
			stack := l.Stack()
			for i := range count {
				stack.Set(fmt.Sprint("group", i), l.RollingNodeGroup().With("scalingConfig.desiredSize", 1))
			}
			stack.Up().Succeeds()
			before := len(l.AWS.Calls())

			took := stack.Preview("--expect-no-changes").Succeeds().Took

			calls := len(slices.DeleteFunc(l.AWS.Calls()[before:], func(c awssim.Call) bool { return c.Action != "eks:DescribeNodegroup" }))
			fmt.Printf("| %d | %d | %.2f | %.1f s |\n", count, calls, float64(calls)/float64(count), took.Seconds())
		})
	}
}
