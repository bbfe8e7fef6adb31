package replay

import (
	"context"
	"log/slog"
)

// NewLogHandler wraps handler so that it discards records while execution is replaying.
func NewLogHandler(handler slog.Handler, execution *Execution) slog.Handler {
	return logHandler{Handler: handler, execution: execution}
}

type logHandler struct {
	slog.Handler
	execution *Execution
}

func (h logHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.execution.IsReplaying() && h.Handler.Enabled(ctx, level)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return NewLogHandler(h.Handler.WithAttrs(attrs), h.execution)
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return NewLogHandler(h.Handler.WithGroup(name), h.execution)
}
