package boot

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/mpjgo/mpj/runtime/settings"
)

// embed calls run, which is the whole of a Run or a Join. It gives the ranks the
// name, logger and writers that the program has chosen, and logs the job's start and end.
func embed(ctx context.Context, job settings.Job, body func(*Rank) error, run func(settings.Job, func(*Rank) error) error) error {
	logger := cmp.Or(job.Logger, slog.Default())
	if job.Name != "" {
		logger = logger.With("job", job.Name)
	}
	if job.Logger != nil {
		job.Logger = logger // so that warnings name the job too
	}
	out, errOut := streamsTo(job.Stdout, job.Stderr)
	began := time.Now()
	logger.DebugContext(ctx, "mpj: job started", "ranks", job.NP)
	err := run(job, func(r *Rank) error {
		r.JobName, r.Logger, r.stdout.to, r.stderr.to = job.Name, logger, out, errOut
		return body(r)
	})
	outcome := []slog.Attr{slog.Duration("elapsed", time.Since(began))}
	if err != nil {
		outcome = append(outcome, slog.Any("error", err))
	}
	logger.LogAttrs(ctx, slog.LevelDebug, "mpj: job ended", outcome...)
	return err
}
