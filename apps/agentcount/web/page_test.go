package web_test

import (
	"net/url"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/browsertest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func (fixture *webFixture) openMobileBrowser() *browsertest.Browser {
	browser := browsertest.Start(fixture.T)
	browser.Resize(360, 740)
	browser.Open(fixture.url + "/?code=" + url.QueryEscape(functionKey))
	return browser
}

func (fixture *webFixture) assertRendering(browser *browsertest.Browser, view string) {
	fixture.Helper()
	browser.Screenshot("agentcount-" + view)
	if browsertest.Eval[bool](browser, `document.documentElement.scrollWidth > innerWidth`) {
		fixture.Errorf("the view %s is wider than the screen", view)
	}
	if browsertest.Eval[bool](browser, `!!document.querySelector("main img, main b")`) || len(browser.Errors()) > 0 {
		fixture.Errorf("in the view %s, text was rendered as HTML or the script failed: %q", view, browser.Errors())
	}
}

func TestPageStartsProcessAndShowsRankings(t *testing.T) {
	fixture := newWebFixture(t)
	fixture.throttled.Store(true)
	browser := fixture.openMobileBrowser()
	browser.WaitText("No processes yet")
	fixture.assertRendering(browser, "empty")

	browser.Click("#add")
	browser.WaitText("78 of 156")
	browser.WaitText("Counting")
	fixture.assertRendering(browser, "counting")

	fixture.throttled.Store(false)
	browser.WaitText("Done")
	for _, text := range append([]string{"156 of 156", "36 of 36"}, agentNames[:6]...) {
		browser.WaitText(text)
	}
	const lengths = `[...document.querySelectorAll("#overall .bar")].map((bar) => bar.getBoundingClientRect().width)`
	if bars := browsertest.Eval[[]float64](browser, lengths); len(bars) != 10 || int(100*bars[6]/bars[0]+0.5) != 50 {
		t.Errorf("the seventh of ten bars should be half as long as the first: %v", bars)
	}
	fixture.assertRendering(browser, "done")

	browser.Click("#more")
	browser.Wait(`document.querySelectorAll("#overall li").length === 12`)
	const downloadCSV = `fetch(document.querySelector("#csv").href).then((r) => r.text())`
	testbed.AssertContains(t, browsertest.Eval[string](browser, downloadCSV), "11,Wester,2,6")
	browser.Resize(1000, 740)
	fixture.assertRendering(browser, "wide")
}

func TestPageShowsWarningAndRetries(t *testing.T) {
	fixture := newWebFixture(t)
	fixture.runCount("Monday", 1)
	fixture.runCount("from page 2", 2)
	fixture.failing.Store(true)
	const specialCharacterID = "<b>a/b</b> #?%&" + "-----------------------------------------------------------------"
	fixture.runCount(specialCharacterID, 1)
	browser := fixture.openMobileBrowser()
	browser.WaitText("May be off")
	fixture.assertRendering(browser, "list")

	browser.ColorScheme("dark")
	browser.Click("#processes a")
	browser.WaitText("The counts may be off. Page 2 could not be read: the API answered <b>badly</b>.")
	browser.WaitText(specialCharacterID)
	fixture.assertRendering(browser, "warning")

	fixture.failing.Store(false)
	browser.Click("#retry")
	browser.Wait(
		`document.querySelector("#warning").hidden && document.querySelector("#summary .status").textContent === "Done"`,
	)
	browser.Click("#back")
	browser.WaitText("Monday")
}
