// Package fakeapi is a fake of the listings feed, with synthetic listings and agents.
package fakeapi

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
)

const (
	// Key is the only API key that the fake accepts.
	Key = "fake-key"
	// BasePath is the path of its ApiBaseUrl.
	BasePath = "/feeds/json/"
	// PageSize is the maximum number of listings per page.
	PageSize = 25
)

// API serves deterministic listings. Every fourth has a garden, and every eleventh is sold.
type API struct {
	Listings, Agents int
	// InjectFaults makes some requests fail with each of the real feed's failure modes.
	InjectFaults bool

	requestCount atomic.Int64
}

// GetRequestCount returns the number of requests received.
func (a *API) GetRequestCount() int { return int(a.requestCount.Load()) }

// GetListing returns the attributes of the listing with the 0-based index n.
func (a *API) GetListing(n int) (agentID int, garden, sold bool) {
	_, spread := math.Modf(float64(n) * math.Phi)
	return 24_000 + int(float64(a.Agents)*spread*spread), n%4 == 0, n%11 == 0 // squaring skews the distribution
}

func getAgentName(id int) string {
	prefixes := []string{
		"Reiger",
		"Zuiderlicht",
		"Van Ommeren",
		"IJzerbrug",
		"Désirée Kwast",
		"Noordkade",
		"Tulp",
		"De Drie Sluizen",
		"Belvédère",
		"Wester",
		"Anker",
	}
	suffixes := []string{"Makelaars", "& Zonen", "Makelaardij o/g", "Vastgoed", "Wonen", "& Partners", "Huizen"}
	return prefixes[id%len(prefixes)] + " " + suffixes[id%len(suffixes)]
}

// paddingFields pads a page to the real feed's size: about 140 KB, with 70 more fields per listing.
var paddingFields = func() (fields string) {
	for n := range 70 {
		fields += fmt.Sprintf(`"Veld%02d":"%s",`, n, strings.Repeat("vulling ", 8))
	}
	return fields
}()

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	requestNumber := a.requestCount.Add(1)
	switch {
	case r.URL.Path != BasePath+Key+"/":
		w.WriteHeader(http.StatusUnauthorized)
	case a.InjectFaults && requestNumber%97 == 0:
		WriteRateLimitError(w, "1")
	case a.InjectFaults && requestNumber%71 == 0:
		fmt.Fprint(w, `<?xml version="1.0"?><Objects/>`)
	case a.InjectFaults && requestNumber%113 == 0:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		a.servePage(w, r)
	}
}

// WriteRateLimitError writes the feed's rate limit response. retryAfter may be empty.
func WriteRateLimitError(w http.ResponseWriter, retryAfter string) {
	// net/http cannot send a custom reason phrase.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	defer conn.Close()
	fmt.Fprintf(conn,
		"HTTP/1.1 401 Request limit exceeded\r\nRetry-After: %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
		retryAfter)
}

func (a *API) servePage(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	requestedSize, _ := strconv.Atoi(query.Get("pagesize"))
	if page < 1 || requestedSize < 1 || page > math.MaxInt32/PageSize {
		http.Error(w, "page and pagesize must be above zero", http.StatusBadRequest)
		return
	}
	stride := 1
	if strings.HasSuffix(query.Get("zo"), "/tuin/") {
		stride = 4
	}
	total := (a.Listings + stride - 1) / stride
	size := min(requestedSize, PageSize)

	body := append(make([]byte, 0, 150<<10), "\uFEFF"+`{"Objects":[`...)
	for index := (page - 1) * size; index < min(page*size, total); index++ {
		if index%size > 0 {
			body = append(body, ',')
		}
		agent, _, sold := a.GetListing(index * stride)
		body = fmt.Appendf(body,
			`{%s"Id":"00000000-0000-4000-8000-%012d","IsVerkocht":%t,"MakelaarId":%d,"MakelaarNaam":%q}`, paddingFields,
			index*stride, sold, agent, getAgentName(agent))
	}
	body = fmt.Appendf(body,
		`],"Paging":{"AantalPaginas":%d,"HuidigePagina":%d,"VolgendeUrl":"/~/koop/p%d/"},"TotaalAantalObjecten":%d}`,
		(total+requestedSize-1)/requestedSize, page, page+1, total)
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // fails only if the client disconnected
}
