package proc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// roleVariable has the test binary act as a CLI, or as its plugin.
const roleVariable = "EKSROLL_LAB_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "cli":
		runAsCLI()
	case "plugin":
		runAsPlugin()
	default:
		m.Run()
	}
}

func commandAs(role string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

// runAsCLI gives its plugin a process group of its own, as Pulumi does.
func runAsCLI() {
	plugin := commandAs("plugin")
	plugin.SysProcAttr, plugin.Stdout, plugin.Stderr = &syscall.SysProcAttr{Setpgid: true}, os.Stdout, os.Stderr
	if _, err := plugin.StdinPipe(); err != nil {
		panic(err)
	}
	_ = plugin.Run() // The plugin is killed.
	fmt.Fprintln(os.Stderr, "the CLI saw its plugin end")
}

func runAsPlugin() {
	signal.Ignore(syscall.SIGHUP) // as every process does under nohup
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin) // Any end of the input is the CLI's end.
	fmt.Fprintln(os.Stderr, "the plugin saw its CLI end")
}

func TestNoProcessActsOnAnothersEndInACrash(t *testing.T) {
	for range 10 { // a process that is thawed does not always get a core before it is killed
		var lastWords strings.Builder
		cli := commandAs("cli")
		cli.Stderr = &lastWords
		output, err := cli.StdoutPipe()
		require.NoError(t, err)
		p, err := Start(cli)
		require.NoError(t, err)
		t.Cleanup(p.Stop)
		_, err = bufio.NewReader(output).ReadString('\n')
		require.NoError(t, err)

		p.Crash()

		p.Wait()
		require.Empty(t, lastWords.String())
	}
}
