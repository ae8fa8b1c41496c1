package userdata

import (
	"regexp"
	"strings"
)

var bareShellWord = regexp.MustCompile(`^[0-9A-Za-z_+=:,./-]+$`)

func shellQuote(word string) string {
	if bareShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func shellCommand(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellQuote(word)
	}
	return strings.Join(quoted, " ")
}

func writeFile(path, contents string) string {
	return "printf %s " + shellQuote(contents) + " > " + shellQuote(path)
}

// bashScript runs commands in order and stops at the first that fails.
func bashScript(commands ...string) string {
	return "#!/bin/bash\nset -e\n" + strings.Join(commands, "\n") + "\n"
}

func withInterpreter(script string) string {
	if strings.HasPrefix(script, "#!") {
		return script
	}
	return "#!/bin/bash\n" + script
}
