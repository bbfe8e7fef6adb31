package main

import (
	"errors"
	"io"
	"log/slog"
	"os"

	"google.golang.org/grpc/grpclog"

	"github.com/perdure-dev/perdure/internal/cli"
)

type logFlags struct {
	LogFormat string     `group:"Logs" enum:"text,json" default:"text" placeholder:"FORMAT" help:"text or json. Default: ${default}"`
	LogLevel  slog.Level `group:"Logs" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error. Default: ${default}"`
}

// initLogger installs the logger as the default of slog and gRPC, so that every line has the format of --log-format.
func (f logFlags) initLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(handler))
	// Only gRPC's errors are logged: its other levels can quote request headers, which hold tokens.
	errorLog := slog.NewLogLogger(handler, slog.LevelError)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, errorLog.Writer()))
	return slog.Default()
}

// logFatalError logs err as a record if the format is JSON, so that the log does not end with a line of plain text.
func (f logFlags) logFatalError(err error) error {
	if err == nil || f.LogFormat != "json" {
		return err
	}
	slog.Error("server failed", "cause", cli.HidePasswords(err.Error()))
	return errors.Join(cli.ErrReported, err) // err determines the exit code
}
