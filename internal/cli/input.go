package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/textdecode"
)

// maxInputBytes is the largest message size that a server can be configured with.
const maxInputBytes = 256 << 20

// inputFlags must be embedded after a command's other positional arguments, because Input is optional.
type inputFlags struct {
	Input     *string `arg:"" optional:"" help:"JSON, such as 42, '\"text\"' or '{\"a\":1}'."`
	InputFile string  `short:"f" placeholder:"FILE" help:"Read the input from a file, or with - from standard input."`
	Raw       bool    `help:"Send the input as it is, though it is not JSON."`
}

// readPayload returns nil if no input was given. Without --raw, it validates and compacts the JSON.
func (f inputFlags) readPayload(ctx context.Context) (_ protocol.Payload, err error) {
	var data []byte
	switch {
	case f.Input != nil && f.InputFile != "":
		return nil, newExitError(exitUsage, "give the input as an argument or with --input-file, not both")
	case f.Input != nil:
		data = []byte(*f.Input)
	case f.InputFile == "":
		return nil, nil
	default:
		if data, err = runInterruptibly(ctx, f.readFile); err != nil {
			return nil, err
		}
	}
	if !utf8.Valid(data) {
		return nil, newExitError(exitUsage, "the input is not valid UTF-8")
	}
	if f.Raw {
		return wrapperspb.String(string(data)), nil
	}
	err = json.Unmarshal(data, new(json.RawMessage))
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(syntaxErr.Offset-1, 0)], []byte("\n"))
		return nil, newExitError(
			exitUsage,
			`the input is not JSON: line %d: %w; a string needs its quotes, as in '"text"', and --raw sends anything`,
			line,
			syntaxErr,
		)
	}
	return wrapperspb.String(payload(data).formatCompact()), nil
}

func (f inputFlags) readFile() ([]byte, error) {
	file, err := openInput(f.InputFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxInputBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxInputBytes {
		return nil, newExitError(exitUsage, "the input has more than %d bytes, which no server accepts", maxInputBytes)
	}
	if data, err = textdecode.DecodeBOM(data); err != nil {
		return nil, newExitError(exitUsage, "the input is %w", err)
	}
	return data, nil
}

// openInput returns standard input if path is "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, newExitError(exitUsage, "there is no file %q", path)
	}
	return file, err
}

// interruptibleReader returns from a blocked Read when ctx ends. The underlying read may still write to
// the buffer after that, so the caller must not reuse it.
type interruptibleReader struct {
	ctx    context.Context
	reader io.Reader
}

func (r interruptibleReader) Read(buffer []byte) (int, error) {
	return runInterruptibly(r.ctx, func() (int, error) { return r.reader.Read(buffer) })
}

// runInterruptibly returns when read returns or ctx ends. In the second case, read keeps running.
func runInterruptibly[T any](ctx context.Context, read func() (T, error)) (zero T, _ error) {
	var (
		value T
		err   error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = read()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}
