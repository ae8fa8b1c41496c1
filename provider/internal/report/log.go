package report

// Log is where a roll tells the user how it is going.
type Log interface {
	// InfoStatus replaces the status line.
	InfoStatus(string)
	Info(string)
	Warning(string)
	// Progress offers the whole standing, which takes a look at every pod, to a log that wants it.
	Progress(func() Status)
	// Hook tells such a log of a hook's latest reply.
	Hook(HookState)
}
