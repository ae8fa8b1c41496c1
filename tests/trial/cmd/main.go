// Command trial is `make trial`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/eksroll/pulumi-eksroll/tests/trial"
)

func main() {
	t := trial.Trial{Env: os.Environ(), In: os.Stdin, Out: os.Stdout, Results: "eksroll-trial.md", Poll: 10 * time.Second, Minute: time.Minute}
	flag.StringVar(&t.Cluster, "cluster", "", "the name of the EKS cluster")
	flag.StringVar(&t.Image, "image", "", "the image of the trial's workload")
	flag.Parse()
	if err := run(t); err != nil {
		fmt.Fprintln(os.Stderr, "trial:", err)
		os.Exit(1)
	}
}

func run(t trial.Trial) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if t.Pulumi, err = exec.LookPath("pulumi"); err != nil && t.Cluster != "" {
		return fmt.Errorf("install the Pulumi CLI: %w", err)
	}
	if t.AWS, err = config.LoadDefaultConfig(ctx); err != nil {
		return err
	}
	return t.Run(ctx)
}
