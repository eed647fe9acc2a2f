// Package sharing finds where the ranks of one process write memory that they share.
//
// It is a points-to analysis of the program's SSA form. Each function is analyzed
// twice: as part of the setup, which runs once in a process, and as part of a rank.
// What the setup allocates is shared. What a rank allocates is its own, since it
// could hand that to another rank only by a write to shared memory.
//
// The result has two grades. A possible write errs on the side of caution, and
// decides whether mpjrun gives each rank a process. A plain write is one that
// every rank makes, to the same place and with no lock; mpjvet reports those.
package sharing

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"

	"golang.org/x/tools/go/packages"
)

// A Write is a place where ranks change what they share.
type Write struct {
	Position token.Position
	Variable string // as in "the package-level variable rank"
	By       string // the function called at Position, if that makes the change
}

// Plainly words a plain write.
func (w Write) Plainly() string {
	if w.By != "" {
		return fmt.Sprintf("every rank's %s writes %s", w.By, w.Variable)
	}
	return "every rank writes " + w.Variable
}

// Possibly words a possible write.
func (w Write) Possibly() string {
	return fmt.Sprintf("%s may write %s", cmp.Or(w.By, "a rank"), w.Variable)
}

// Findings are the writes of a program or a package.
type Findings struct {
	Possible *Write  // the clearest of them, or nil if there is none
	Plain    []Write // in the order of the source
}

// InProgram returns the writes of the ranks that a main package starts with Main.
func InProgram(main *packages.Package) (Findings, error) { return find(main, true) }

// InPackage returns the writes of the ranks that any function of a package starts, in any
// way. A write in another package is placed at the call that leads to it.
func InPackage(pkg *packages.Package) (Findings, error) { return find(pkg, false) }

// find reads the source of another module only where that matters, as it can be large: to
// clear a doubt, or to see whether it changes a setting of the process.
func find(root *packages.Package, isProgram bool) (_ Findings, err error) {
	defer func() { // a program that cannot be read must still run
		if failure := recover(); failure == errTooLarge { //nolint:errorlint // it is the very value
			err = errTooLarge
		} else if failure != nil {
			err = fmt.Errorf("the analysis has failed, which is a bug in MPJ Go: %v", failure)
		}
	}()
	modules, onlySettings := map[string]bool{}, false
	for {
		p, err := load(root, modules)
		if err != nil {
			return Findings{}, err
		}
		a := analyze(p, isProgram)
		if onlySettings {
			a.writes = slices.DeleteFunc(a.writes, func(w write) bool { return w.setting == "" || w.kind == unknown })
		}
		found := a.findings()
		onlySettings = onlySettings || found.Possible == nil
		known := len(modules)
		for module := range a.unreadModules {
			if !onlySettings || isProgram && p.mayChangeSettings[module] {
				modules[module] = true
			}
		}
		if isProgram && found.Plain != nil || len(modules) == known {
			return found, nil
		}
	}
}

func (a *analysis) findings() (found Findings) {
	a.writes = slices.DeleteFunc(a.writes, func(w write) bool { return w.kind == receive && !w.target.object.mayHaveItems() })
	if len(a.writes) == 0 {
		return found
	}
	guards := newGuards(a)
	for _, w := range a.writes {
		if w.kind == direct && guards.plain(w.at) {
			found.Plain = append(found.Plain, a.describe(w, guards)...)
		}
	}
	line := func(v, w Write) int {
		return cmp.Or(cmp.Compare(v.Position.Filename, w.Position.Filename), cmp.Compare(v.Position.Line, w.Position.Line), cmp.Compare(v.Variable, w.Variable))
	}
	slices.SortFunc(found.Plain, func(v, w Write) int { return cmp.Or(line(v, w), cmp.Compare(v.By, w.By)) })
	found.Plain = slices.CompactFunc(found.Plain, func(v, w Write) bool { return line(v, w) == 0 })
	if found.Plain != nil {
		found.Possible = &found.Plain[0]
		return found
	}
	clearest := slices.MinFunc(a.writes, func(v, w write) int { return cmp.Compare(v.kind, w.kind) })
	found.Possible = &a.describe(clearest, nil)[0]
	return found
}
