package sharing

import (
	"go/types"
	"path"
	"slices"
	"strings"
)

// An effect is what a function does whose body is not read. The zero value assumes the worst: it may
// write all that its arguments lead to. Arguments are numbered from 0, a method's receiver first.
type effect struct {
	reads   bool  // it changes none of its arguments, but for those listed
	writes  []int // arguments whose own elements it writes
	changes []int // arguments through which it may write anything
	seldom  []int // functions among them that it calls only once, or at one rank
	lends   bool  // its results, and what it passes to functions, may refer to its arguments

	setting string    // what it changes for the whole process
	kind    writeKind // of writes and setting
	state   string    // names what it keeps between calls
	returns string    // names the state that it returns

	form          form
	overridesBody bool
}

// A form marks the few functions that need a rule of their own.
type form uint8

const (
	ordinary form = iota
	identity      // it returns its argument in another type
	mapClone
	union    // its result stands for the elements of its argument
	zeroAsks // with the argument 0, it only returns its setting
	jobMain  // it runs a body in the ranks that a launcher has placed
	jobRun   // it runs a body in ranks of its own
)

func (c effect) access(argument int) access {
	if c.reads && !slices.Contains(c.changes, argument) {
		return read
	}
	return change
}

const (
	commandLine   = "flag.CommandLine"
	defaultLogger = "the default logger"
	neverFed      = "a channel that is only ever closed"
	contextType   = "context.Context"
)

var (
	errorType      = types.Universe.Lookup("error").Type()
	errorInterface = errorType.Underlying().(*types.Interface)

	reads     = effect{reads: true}
	lends     = effect{reads: true, lends: true}
	setsFirst = effect{writes: []int{0}, kind: indirect}
	usesFirst = effect{reads: true, changes: []int{0}}
)

func stateOf(module string) string { return "what the program has given to " + module }

func sets(what string) effect { return effect{setting: what, kind: indirect} }

// A rule gives the effect of the functions and methods that match one of its patterns.
type rule struct {
	patterns string
	effect
}

// rules describes the standard library by package. The first rule that matches holds.
var rules = map[string][]rule{
	"bytes": {
		{"Buffer.Write* Buffer.Reset Buffer.Truncate", effect{reads: true, writes: []int{0}, changes: []int{0}}},
		{"Clone Join NewReader Repeat Replace* Runes To*", reads},
		{"Buffer.Bytes", lends},
		{"Reader.* NewBuffer Buffer.Read* Buffer.Un* Buffer.Next Buffer.Grow Buffer.Avail*", effect{}},
		{"*", lends},
	},
	"context":         {{"Context.Value WithValue", lends}, {"Context.Done", effect{reads: true, returns: neverFed}}, {"Context.* Cause", reads}},
	"encoding/base64": {{"*.*ToString", reads}},
	"encoding/binary": {{"*Order.Uint* *Endian.Uint* Size Uvarint Varint", reads}, {"Write Append Encode", usesFirst}},
	"encoding/hex":    {{"EncodeToString Dump", reads}},
	"encoding/json":   {{"Marshal* Valid", reads}, {"Unmarshal", effect{reads: true, changes: []int{1}}}},
	"database/sql":    {{"Register", sets("the drivers of database/sql")}},
	"expvar":          {{"New* Publish", sets("the variables of expvar")}},
	"errors":          {{"As*", effect{lends: true}}, {"*", reads}},
	"flag": {
		{"Arg Args Lookup NArg NFlag Parsed PrintDefaults", effect{reads: true, returns: commandLine}},
		{"FlagSet.Arg* FlagSet.NArg FlagSet.Lookup FlagSet.Name Getter.Get", lends},
		{"*.* NewFlagSet", effect{}},
		{"Parse", effect{setting: "the package-level variable " + commandLine}},
		{"*", sets("the package-level variable " + commandLine)},
	},
	"fmt":           {{"*[Ss]can*", effect{}}, {"Append*", usesFirst}, {"*", reads}},
	"hash/crc32":    {{"Checksum* Update", reads}},
	"hash/crc64":    {{"Checksum Update", reads}},
	"html/template": templateRules,
	"io":            {{"MultiWriter", effect{form: union}}},
	"log": {
		{"Logger.Set*", setsFirst},
		{"Set*", effect{setting: defaultLogger, kind: indirect, state: defaultLogger}},
		{"Default Writer", effect{reads: true, returns: defaultLogger}},
		{"*", effect{reads: true, state: defaultLogger}},
	},
	"log/slog": {
		{"Set*", effect{setting: defaultLogger, kind: indirect, state: defaultLogger}},
		{"LevelVar.Set *.Unmarshal* Record.Add*", effect{}},
		{"Default", effect{reads: true, returns: defaultLogger}},
		{"*.Any *.Group *.Resolve Any* Group*", lends},
		{"*", effect{reads: true, state: defaultLogger}},
	},
	"maps": {{"Clone", effect{form: mapClone, overridesBody: true}}},
	"math/big": {
		{"*.Cmp* *.Sign *.Bit *.BitLen *.Int64 *.Uint64 *.Is* *.Text *.Bytes *.Float64 *.ProbablyPrime", reads},
		{"*.Abs *.Add *.Div *.Exp *.Lsh *.Mod *.Mul *.Neg *.Quo *.Rem *.Rsh *.Set *.SetInt *.Sqrt *.Sub", usesFirst},
	},
	"math/rand":    {{"Rand.*", effect{writes: []int{0}}}, {"Seed", sets("the generator of math/rand")}},
	"math/rand/v2": {{"Rand.*", effect{writes: []int{0}}}},
	"net/http":     {{"Handle HandleFunc", sets("http.DefaultServeMux")}, {"ServeMux.Handle*", setsFirst}},
	"os": {
		{"Chdir File.Chdir", sets("the working directory")},
		{"Setenv Unsetenv Clearenv", sets("the environment")},
		{"File.Close", setsFirst},
		{"File.ReadAt", effect{reads: true, writes: []int{1}}},
		{"WriteFile Is* File.Name File.Stat", reads},
	},
	"os/exec":       {{"Command*", reads}},
	"os/signal":     {{"Ignore Reset", sets("the handling of signals")}},
	"path":          {{"Join", reads}},
	"path/filepath": {{"Join", reads}},
	"plugin":        {{"*", effect{setting: "the variables of a plugin", kind: unknown}}},
	"reflect":       {{"DeepEqual TypeOf", reads}},
	"regexp":        {{"Regexp.Longest Regexp.UnmarshalText", setsFirst}, {"Match Regexp.Match Regexp.Find*Index", reads}},
	"runtime":       {{"GOMAXPROCS", effect{setting: "GOMAXPROCS", kind: indirect, form: zeroAsks}}, {"KeepAlive", reads}},
	"runtime/debug": {{"SetGCPercent SetMax* SetMemoryLimit SetTraceback", sets("the settings of the runtime")}},
	"runtime/pprof": {{"StartCPUProfile StopCPUProfile", sets("the CPU profile")}},
	"runtime/trace": {{"Start Stop", sets("the execution trace")}},
	"sort": {
		{"Slice SliceStable", effect{reads: true, writes: []int{0}, overridesBody: true}},
		{"SliceIsSorted", effect{reads: true, overridesBody: true}},
	},
	"strings": {
		{"Builder.Write* Builder.Reset", effect{reads: true, writes: []int{0}, changes: []int{0}}},
		{"Join NewReplacer", reads},
	},
	"sync":        {{"Once*", effect{seldom: []int{0, 1}}}, {"Map.Load Map.Range", lends}},
	"sync/atomic": {{"Load* *.Load", lends}},
	"syscall": {
		{"Chdir Fchdir Chroot", sets("the working directory")},
		{"Setenv Unsetenv Clearenv", sets("the environment")},
		{"Dup2 Dup3 Setrlimit Set*[ug]id Umask", sets("the settings of the process")},
	},
	"text/template": templateRules,
	"unicode":       {{"*", reads}},
	"unicode/utf8":  {{"Decode* FullRune RuneCount Valid", reads}},
}

var templateRules = []rule{{"Template.Parse* Template.Funcs Template.New Template.Option Template.Delims Template.AddParseTree", setsFirst}}

// commonRules hold in the rest of the standard library, by the conventions of its names.
var commonRules = []rule{
	{"*.String *.Error *.Len *.Marshal* Sum Sum[0-9]*", reads},
	{"*.Write *.WriteAt *.WriteAll Encoder.Encode", usesFirst},
}

// readingMethods are those of the program's that a function may call which only reads.
const readingMethods = "String GoString Error Format LogValue Is As Unwrap Marshal* AppendText AppendBinary GobEncode " + matrixMethods

// immutables are the types through which no library changes anything, though the program may by some of their methods.
var immutables = []string{
	"error", contextType, "embed.FS", "log/slog.Attr", "net/netip.Addr", "reflect.Type", "time.Time", Module + "mpi.Op",
	"*encoding/base64.Encoding", "*hash/crc32.Table", "*hash/crc64.Table", "*log.Logger", "*log/slog.HandlerOptions",
	"*log/slog.JSONHandler", "*log/slog.Logger", "*log/slog.TextHandler", "*regexp.Regexp", "*strings.Replacer",
	"*time.Location", "*html/template.Template", "*text/template.Template", "*" + Module + "internal/data/datatype.Layout",
}

// streams are the interfaces that a function writes through, even if it otherwise only reads.
var streams = []string{"io.Reader", "io.Writer", "log/slog.Handler"}

func isImmutable(t types.Type) bool { return slices.Contains(immutables, nameOf(t)) }

func isStream(t types.Type) bool { return slices.Contains(streams, nameOf(t)) }

// named returns the declaration of t or of what t points to, or nil.
func named(t types.Type) *types.TypeName {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	if n, ok := types.Unalias(t).(*types.Named); ok {
		return n.Obj()
	}
	return nil
}

// nameOf returns the full name of t, without type arguments, if it is a named type or a pointer to one.
func nameOf(t types.Type) string {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return "*" + nameOf(p.Elem())
	}
	switch name := named(t); {
	case name == nil:
		return ""
	case name.Pkg() == nil:
		return name.Name()
	default:
		return name.Pkg().Path() + "." + name.Name()
	}
}

// shortName returns "F" for a function, and "T.M" for a method.
func shortName(fn *types.Func) string {
	if receiver := fn.Signature().Recv(); receiver != nil && named(receiver.Type()) != nil {
		return named(receiver.Type()).Name() + "." + fn.Name()
	}
	return fn.Name()
}

func matches(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if ok, _ := path.Match(pattern, name); ok { // a test checks the patterns
			return true
		}
	}
	return false
}

func (a *analysis) effectOf(fn *types.Func) effect {
	fn = fn.Origin()
	c, ok := a.effects[fn]
	if !ok {
		c = a.lookUp(fn)
		a.effects[fn] = c
	}
	return c
}

func (a *analysis) lookUp(fn *types.Func) effect {
	if fn.Pkg() == nil { // error.Error
		return reads
	}
	pkg := fn.Pkg().Path()
	switch from := a.origins[pkg]; {
	case pkg == "golang.org/x/sys/unix":
		pkg = "syscall"
	case slices.Contains(gonumPackages, pkg):
		return gonumConduct(fn)
	case from == thirdParty:
		return effect{state: stateOf(a.modules[pkg])}
	case from == own:
		return effect{}
	case strings.HasPrefix(pkg, Module):
		return apiEffect(fn)
	}
	for _, r := range slices.Concat(rules[pkg], commonRules) {
		if matches(r.patterns, shortName(fn)) {
			return r.effect
		}
	}
	return effect{}
}
