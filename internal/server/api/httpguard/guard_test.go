package httpguard_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func newGuard(t *testing.T, config httpguard.Config, grants map[string]auth.Grant) *httpguard.Guard {
	t.Helper()
	config.Tokens = new(auth.Tokens)
	for token, grant := range grants {
		testbed.Must(t, config.Tokens.Add(token, grant))
	}
	guard, err := httpguard.New(config)
	testbed.Must(t, err)
	return guard
}

// sendRequest sends a request through guard, to a handler that responds with the path and the caller.
func sendRequest(guard *httpguard.Guard, method, url, header string) *httptest.ResponseRecorder {
	request, recorder := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	if name, value, ok := strings.Cut(header, ": "); ok {
		request.Header.Set(name, value)
	}
	guard.Protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, err := guard.Identify(r); err != nil {
			httpguard.ToProblem(err).Write(w)
		} else {
			fmt.Fprint(w, r.URL.EscapedPath(), " ", caller)
		}
	})).ServeHTTP(recorder, request)
	return recorder
}

func TestUnknownHostIsRejectedWithoutTokens(t *testing.T) {
	withoutTokens := newGuard(t, httpguard.Config{Hosts: []string{"Perdure.internal:8082"}}, nil)
	withTokens := newGuard(t, httpguard.Config{}, map[string]auth.Grant{"secret": {}})
	for host, expected := range map[string]int{
		"localhost:8082": 200, "LOCALHOST.": 200, "app.localhost": 200, "127.0.0.1:80": 200,
		"[::1]:8082": 200, "perdure.internal": 200,
		"rebound.example:8082": 403, "localhost.rebound.example": 403,
		"127.0.0.1.rebound.example": 403, "notlocalhost": 403,
	} {
		if actual := sendRequest(withoutTokens, "GET", "http://"+host+"/", "").Code; actual != expected {
			t.Errorf("%s got %d, expected %d", host, actual, expected)
		}
		if actual := sendRequest(withTokens, "GET", "http://"+host+"/", "Authorization: Bearer secret").Code; actual != 200 {
			t.Errorf("%s got %d with a token", host, actual)
		}
	}
}

func TestCrossOriginWriteIsRejected(t *testing.T) {
	guard := newGuard(t, httpguard.Config{}, nil)
	for header, expected := range map[string]int{
		"": 200, "Sec-Fetch-Site: same-origin": 200, "Origin: http://localhost:8082": 200,
		"Sec-Fetch-Site: cross-site": 403, "Sec-Fetch-Site: same-site": 403,
		"Origin: http://localhost:3000": 403, "Origin: null": 403,
	} {
		for _, method := range []string{"POST", "PUT", "DELETE"} {
			if actual := sendRequest(guard, method, "http://localhost:8082/", header).Code; actual != expected {
				t.Errorf("%s with %q got %d, expected %d", method, header, actual, expected)
			}
		}
	}
}

func TestPrefixIsStrippedAndRequired(t *testing.T) {
	guard := newGuard(t, httpguard.Config{Prefix: "/ops/perdure/"}, nil)
	for path, expected := range map[string]string{
		"/ops/perdure/a%2Fb":        "/a%2Fb {default",
		"/ops/perdure?taskhub=shop": "/ops/perdure/?taskhub=shop",
		"/ops/perdurex":             "under /ops/perdure/",
	} {
		actual := sendRequest(guard, "GET", "http://localhost"+path, "")
		if text := cmp.Or(actual.Header().Get("Location"), actual.Body.String()); !strings.Contains(text, expected) {
			t.Errorf("%s returned %s, expected %s", path, text, expected)
		}
	}
	for _, prefix := range []string{"perdure", "//host", "/a/../b", `/a"b`} {
		if _, err := httpguard.New(httpguard.Config{Prefix: prefix}); err == nil {
			t.Errorf("the prefix %q was accepted", prefix)
		}
	}
}

func TestSessionIsValidUntilExpiryOrRevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		grants := map[string]auth.Grant{"admin-token": {}, "reader-token": {Hub: "shop", ReadOnly: true}}
		guard, recorder := newGuard(t, httpguard.Config{}, grants), httptest.NewRecorder()
		form := httptest.NewRequest("POST", "https://localhost:8082/login", nil)
		if guard.Login(recorder, form, "wrong") == nil {
			t.Error("a wrong token logged in")
		}
		testbed.Must(t, guard.Login(recorder, form, "reader-token"))
		guard.Logout(recorder, form)
		cookies := recorder.Result().Cookies()
		login, logout := cookies[0], cookies[1]
		if !login.HttpOnly || !login.Secure || login.SameSite != http.SameSiteLaxMode ||
			strings.Contains(login.Value, "reader-token") {
			t.Errorf("the login sets %v", login)
		}
		if logout.Name != login.Name || logout.Path != login.Path || logout.MaxAge >= 0 {
			t.Errorf("the logout sets %v", logout)
		}

		assertSession := func(description string, guard *httpguard.Guard, value, expected string) {
			actual := sendRequest(guard, "GET", "https://localhost:8082/", "Cookie: "+login.Name+"="+value).Body.String()
			if !strings.Contains(actual, expected) {
				t.Errorf("%s: got %s, expected %s", description, actual, expected)
			}
		}
		assertSession("after a restart", newGuard(t, httpguard.Config{}, grants), login.Value, "{shop {shop true}}")
		assertSession("with a forged expiry", guard, "9"+login.Value, "log in again")
		delete(grants, "reader-token")
		assertSession("without the token", newGuard(t, httpguard.Config{}, grants), login.Value, "log in again")
		time.Sleep(12 * time.Hour)
		assertSession("after 12 hours", guard, login.Value, "log in again")
	})
}
