// Compare measures MPJ Go beside Open MPI, MPICH and MPJ Express, and prints
// paired ratios against the project's targets.
//
//	go run -C benchmarks/compare . [flags] [suite ...]
//
// It builds every program first, and then interleaves their runs. The exit
// status is 1 if MPJ Go fails to run, but not if it misses a target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type options struct {
	rounds  int
	perCase time.Duration
	filter  *regexp.Regexp
	class   string
	mpjrun  string
	against string
	sizes   []int
	out     string
	verbose bool
	suites  []suite
}

func main() {
	o, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = compare(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func parseFlags(args []string, help io.Writer) (options, error) {
	o := options{filter: regexp.MustCompile(""), sizes: []int{8, kib, 64 * kib, mib, 16 * mib}}
	f := flag.NewFlagSet("compare", flag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.IntVar(&o.rounds, "rounds", 21, "run each case `N` times")
	f.DurationVar(&o.perCase, "time", 5*time.Millisecond, "measure each case for `D` in each round")
	f.Func("filter", "keep the rows whose work matches `REGEXP`", func(s string) (err error) {
		o.filter, err = regexp.Compile(s)
		return err
	})
	f.Func("sizes", "the api suite's sizes, as a `LIST` of bytes with commas (default 8 B, 1 KiB, 64 KiB, 1 MiB, 16 MiB)", func(s string) error {
		o.sizes = nil
		for word := range strings.SplitSeq(s, ",") {
			n, err := strconv.Atoi(strings.TrimSpace(word))
			if err != nil || n < 0 || n > 256*mib {
				return fmt.Errorf("give numbers from 0 to %d, such as 8,1024", 256*mib)
			}
			o.sizes = append(o.sizes, n)
		}
		return nil
	})
	f.Func("against", "compare with the checkout of MPJ Go in `DIR`, in place of the peers", func(s string) (err error) {
		if o.against, err = filepath.Abs(s); err == nil {
			_, err = os.Stat(filepath.Join(o.against, "cmd", "mpjrun"))
		}
		return err
	})
	buildOnly := f.Bool("build", false, "only build the suites' programs, which stay in -out's folder bin")
	f.StringVar(&o.class, "class", "W", "the NAS kernels' `CLASS`: S, W or A")
	f.StringVar(&o.mpjrun, "mpjrun", "", "more `FLAGS` for mpjrun, such as \"-bind core\"")
	f.StringVar(&o.out, "out", "results", "write tables, CSV and plots to `DIR`; empty for none")
	f.BoolVar(&o.verbose, "v", false, "print each command")

	// Flags may come after suites too.
	for err := f.Parse(args); err != nil || f.NArg() > 0; err = f.Parse(f.Args()[1:]) {
		if errors.Is(err, flag.ErrHelp) {
			usage(help, f)
		}
		if err != nil {
			return o, fmt.Errorf("%w (see -h)", err)
		}
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == f.Arg(0) })
		if i < 0 {
			return o, fmt.Errorf("no suite is named %q: -h lists them", f.Arg(0))
		}
		o.suites = append(o.suites, suites[i])
	}
	if o.suites == nil {
		o.suites = suites
	}
	o.class = strings.ToUpper(o.class)
	switch {
	case o.rounds < 1:
		return o, errors.New("-rounds must be at least 1")
	case o.perCase < time.Microsecond || o.perCase > time.Hour:
		return o, errors.New("-time must be from 1us to 1h")
	case !slices.Contains([]string{"S", "W", "A"}, o.class):
		return o, errors.New("-class must be S, W or A")
	}
	if *buildOnly {
		o.rounds = 0
	}
	return o, nil
}

func usage(w io.Writer, f *flag.FlagSet) {
	fmt.Fprint(w, "usage: go run -C benchmarks/compare . [flags] [suite ...]\n\nThe suites, all by default:\n")
	for _, s := range suites {
		fmt.Fprintf(w, "  %-10s %s\n", s.name, s.title)
	}
	fmt.Fprint(w, "\nThe flags:\n")
	f.SetOutput(w)
	f.PrintDefaults()
}

// compare prints each suite's table as it finishes, and then writes the files.
func compare(ctx context.Context, o options, stdout, stderr io.Writer) error {
	var tables []*table
	for _, s := range o.suites {
		rows := slices.DeleteFunc(s.rows(o), func(r row) bool { return !o.filter.MatchString(r.work) })
		if o.against != "" {
			rows = againstCheckout(rows)
		}
		if len(rows) > 0 {
			tables = append(tables, newTable(s, rows))
		}
	}
	if len(tables) == 0 {
		return fmt.Errorf("no row matches -filter %q: rows have names such as \"pingpong 64 KiB touched\"", o.filter)
	}
	if o.out != "" {
		if err := os.MkdirAll(o.out, 0o777); err != nil {
			return err
		}
	}
	l, err := newLab(ctx, o, stderr)
	if err != nil {
		return err
	}
	defer l.close()
	for _, t := range tables {
		if err := l.prepare(t); err != nil {
			return err
		}
	}
	if o.rounds == 0 {
		var errs []error
		for _, t := range tables {
			if t.broken {
				errs = append(errs, errors.New(strings.Join(t.notes, "\n")))
			}
		}
		return errors.Join(errs...)
	}

	var report strings.Builder
	w := io.MultiWriter(stdout, &report)
	fmt.Fprint(w, l.heading())
	for i, t := range tables {
		if l.measure(t); ctx.Err() != nil {
			tables = tables[:i]
			break
		}
		fmt.Fprint(w, t.markdown(o.rounds))
	}
	fmt.Fprint(w, predictions(tables), summary(tables))
	if o.out != "" && len(tables) > 0 {
		if err := writeFiles(o.out, report.String(), tables); err != nil {
			return err
		}
	}
	if ctx.Err() == nil && slices.ContainsFunc(tables, func(t *table) bool { return t.broken }) {
		return errors.New("MPJ Go failed to run: see the notes under the tables")
	}
	return context.Cause(ctx)
}
