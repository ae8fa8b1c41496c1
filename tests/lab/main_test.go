package lab_test

import (
	"os"
	"testing"

	"github.com/eksroll/pulumi-eksroll/tests/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Share(m.Run)) }
