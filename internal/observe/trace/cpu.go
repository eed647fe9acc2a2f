package trace

import (
	"bytes"
	"runtime/pprof"
	"sync"
)

// StartCPUProfile profiles the process until StopCPUProfile.
func (p *Process) StartCPUProfile() error {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	p.stopProfile = sync.OnceFunc(func() {
		pprof.StopCPUProfile()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.profile = profile.Bytes()
	})
	return nil
}

// StopCPUProfile puts the profile, if one was started, in the next batch.
func (p *Process) StopCPUProfile() {
	if p.stopProfile != nil {
		p.stopProfile()
	}
}
