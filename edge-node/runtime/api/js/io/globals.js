// The globals that reach outside the isolate.
