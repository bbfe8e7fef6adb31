// Package browsertest drives real headless Chromium for the project's own tests.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// stepTimeout bounds each step, so that a test fails with a reason and does not hang.
const stepTimeout = time.Minute

// Browser is one tab of a Chromium with an empty profile. Its methods end the test on an error.
type Browser struct {
	t   testing.TB
	tab context.Context

	mu     sync.Mutex
	errors []string
}

// Start starts a Chromium that ends with the test and can reach only loopback. It is the one that
// PERDURE_TEST_CHROMIUM names, or the one on PATH. Without either the test is skipped.
func Start(t testing.TB) *Browser {
	t.Helper()
	// chromedp adds --no-sandbox itself, and only as root.
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(findChromium(t)),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.WindowSize(1280, 800),
	)
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	b := &Browser{t: t, tab: tab}
	messages := chromedp.Console(tab)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Type == "error" && message.Source != "network" {
				b.mu.Lock()
				b.errors = append(b.errors, message.Text)
				b.mu.Unlock()
			}
		}
	}()
	return b
}

func findChromium(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("PERDURE_TEST_CHROMIUM"); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("Chromium is not installed")
	return ""
}

func tryAction[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.tab, stepTimeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func runAction[T any](b *Browser, description string, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := tryAction(b, action)
	if err != nil {
		b.t.Fatalf("%s: %v", description, err)
	}
	return result
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	runAction(b, "opening "+url, chromedp.Navigate(url))
}

// Click waits for the element that a CSS selector names to be visible, and clicks it with the mouse.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.waitVisible(selector)
	runAction(b, "clicking "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Type sends keys to the element that a CSS selector names. "\r" is Enter.
func (b *Browser) Type(selector, keys string) {
	b.t.Helper()
	b.waitVisible(selector)
	runAction(b, "typing into "+selector, chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// Eval returns the value of a JavaScript expression, once it has settled if it is a promise.
func Eval[T any](b *Browser, expression string) T {
	b.t.Helper()
	return runAction(b, "evaluating "+expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Text returns the text that the page shows.
func (b *Browser) Text() string {
	b.t.Helper()
	return Eval[string](b, "document.body.innerText")
}

// Wait waits until the page has loaded and a JavaScript expression is truthy. It continues across navigations.
func (b *Browser) Wait(expression string) {
	b.t.Helper()
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); ; <-tick.C {
		satisfied, err := tryAction(
			b,
			chromedp.Evaluate[bool](`document.readyState === "complete" && !!(`+expression+")"),
		)
		if satisfied {
			return
		}
		if time.Since(start) > stepTimeout {
			b.t.Fatalf(
				"timeout after %v waiting for %s (error: %v). The page shows:\n%s",
				stepTimeout,
				expression,
				err,
				b.Text(),
			)
		}
	}
}

// WaitText waits until the page shows text.
func (b *Browser) WaitText(text string) {
	b.t.Helper()
	b.Wait(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (b *Browser) waitVisible(selector string) {
	b.t.Helper()
	b.Wait(fmt.Sprintf("document.querySelector(%q)?.checkVisibility()", selector))
}

// Resize sets the size of the viewport, in CSS pixels.
func (b *Browser) Resize(width, height int) {
	b.t.Helper()
	runAction(b, "resizing", chromedp.EmulateViewport(int64(width), int64(height)))
}

// ColorScheme makes the browser prefer "light" or "dark".
func (b *Browser) ColorScheme(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(
		b.tab,
		emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: features},
	); err != nil {
		b.t.Fatalf("choosing the %s scheme: %v", scheme, err)
	}
}

// Screenshot saves the whole page as name.png in the directory that PERDURE_TEST_SCREENSHOTS names.
// Without that variable it does nothing.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	directory := os.Getenv("PERDURE_TEST_SCREENSHOTS")
	if directory == "" {
		return
	}
	const lossless = 100
	image := runAction(b, "taking a screenshot", chromedp.FullScreenshot(lossless))
	if err := os.WriteFile(filepath.Join(directory, name+".png"), image, 0o644); err != nil {
		b.t.Fatal(err)
	}
}

// Errors returns the uncaught exceptions and console errors so far, violations of a
// Content-Security-Policy among them. Failed requests are left out.
func (b *Browser) Errors() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.errors)
}
