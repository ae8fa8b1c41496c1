package userdata

import (
	"strings"

	"github.com/eksroll/pulumi-eksroll/provider/internal/ami"
)

// Warnings names what will not work as meant. Render leaves it be, since other bytes would replace nodes.
func (s Spec) Warnings() (warnings []string) {
	family := ami.Family(s.AMIType)
	if family != ami.AL2 && family != ami.AL2023 {
		return nil
	}
	for _, script := range []struct{ property, text string }{{"beforeJoin", s.BeforeJoin}, {"afterJoin", s.AfterJoin}} {
		if strings.Contains(script.text, "\r\n") {
			warnings = append(warnings, script.property+": it has Windows line ends (CRLF), and a Linux shell takes the CR for part of "+
				"each command; save it with LF, and keep git from converting it with `*.sh text eol=lf` in .gitattributes")
		}
		if strings.HasPrefix(script.text, "\ufeff") {
			warnings = append(warnings, script.property+": it starts with a byte order mark, which hides a #! line and breaks the first "+
				"command on Linux; save it as UTF-8 without one")
		}
	}
	return warnings
}
