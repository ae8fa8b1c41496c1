// Package sim runs the plugin on a virtual clock, against models of Pulumi, AWS and Kubernetes in memory.
//
// It imports package provider and nothing below it, so the models and the judge share no code with the product.
// Everything from Construct down is real, with its default settings, client-go and the AWS SDK's typed calls.
//
// A scripted story reads like one in the lab, and any promise that it breaks fails it:
//
//	func TestABudgetStallsTheRoll(t *testing.T) {
//		Tell(t, func(t *testing.T, w *World) {
//			stack, workers := w.Deployed()
//			w.Run(&Workload{Name: "db", Kind: StatefulSet, Replicas: 3, MinAvailable: 3})
//
//			workers.Image = 2
//			stack.Up().Fails(t, "nothing moved for 15m", "PodDisruptionBudget shop/db")
//		})
//	}
//
// A random story is made from a seed and the features in features.go. See docs/maintainers/simulation.md.
package sim
