package userdata

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWarnings(t *testing.T) {
	const lf, crlf = "#!/bin/bash\necho hunter2\n", "#!/bin/bash\r\necho hunter2\r\n"
	for name, tc := range map[string]struct {
		spec Spec
		want string
	}{
		"CRLF before":       {Spec{AMIType: al2, BeforeJoin: crlf}, "beforeJoin: it has Windows line ends (CRLF)"},
		"CRLF after":        {Spec{AMIType: al2023, AfterJoin: crlf}, "afterJoin: it has Windows line ends (CRLF)"},
		"a byte order mark": {Spec{AMIType: al2023, BeforeJoin: "\ufeff" + lf}, "beforeJoin: it starts with a byte order mark"},
		"CRLF for Windows":  {Spec{AMIType: windows, BeforeJoin: crlf}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			warnings := tc.spec.Warnings()
			if tc.want == "" {
				assert.Empty(t, warnings)
				return
			}
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], tc.want)
			assert.NotContains(t, warnings[0], "hunter2")
		})
	}
	assert.Equal(t, []string{crlf}, parseMIME(t, render(t, Spec{AMIType: al2023, BeforeJoin: crlf}))["text/x-shellscript"], "the bytes are kept")
}

func TestAfterJoinPullsInNoUnitOfNodeadm(t *testing.T) {
	n := newNode(t, t.TempDir())
	require.NoError(t, n.boot(Spec{AMIType: al2023, AfterJoin: "true"}))

	unit := n.read("etc/systemd/system/after-join.service")
	assert.Contains(t, unit, "\nAfter=nodeadm-run.service\n")
	assert.NotRegexp(t, `(?m)^(Requires|Wants|BindsTo|Upholds)=`, unit)
}
