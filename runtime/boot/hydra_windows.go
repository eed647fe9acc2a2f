package boot

// guardExit does nothing, since Hydra does not run on Windows.
func (*member) guardExit() (leaving func()) { return func() {} }
