package dashboard

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

const (
	listPageSize = 50
	// The store has no index of names or tags, so a search for either reads at most maxSearchPages pages of
	// searchPageSize runs, and then links to the continuation.
	searchPageSize = 200
	maxSearchPages = 10
)

type runsData struct {
	Statuses []string
	Runs     []*protocol.OrchestrationState
	Next     string
	Filtered bool
	// Searched counts the runs that were read for a name or tag.
	Searched int
}

func (c *requestContext) queryRuns(query model.RunQuery) (*protocol.QueryInstancesResponse, error) {
	reply, err := c.sendCall(model.NewListRunsCall(query))
	return reply.GetInstances(), err
}

func (c *requestContext) showRuns() error {
	prefix := c.getTrimmedQuery("q")
	name := strings.ToLower(c.getTrimmedQuery("name"))
	tag := c.getTrimmedQuery("tag")
	if protocol.IsEntityID(prefix) {
		c.redirect(c.BuildLink("/entities", "q", prefix))
		return nil
	}
	query, err := c.parseRunQuery()
	if err != nil {
		return err
	}
	data := runsData{
		Statuses: model.GetStatusNames(model.AllStatuses),
		Filtered: cmp.Or(prefix, name, tag, c.GetQuery("status"), c.GetQuery("from"), c.GetQuery("to")) != "",
	}
	maxPages := 1
	isSearch := name != "" || tag != ""
	if isSearch {
		maxPages = maxSearchPages
		query.PageSize = searchPageSize
	}
	for range maxPages {
		found, err := c.queryRuns(query)
		if err != nil {
			return err
		}
		for _, run := range found.OrchestrationState {
			if strings.Contains(strings.ToLower(run.Name), name) && hasTag(run, tag) {
				data.Runs = append(data.Runs, run)
			}
		}
		if isSearch {
			data.Searched += len(found.OrchestrationState)
		}
		data.Next = found.ContinuationToken.GetValue()
		query.Cursor = data.Next
		if data.Next == "" || len(data.Runs) >= listPageSize {
			break
		}
	}
	c.renderPage(page{Template: "runs", Title: "Runs", Section: "runs", Live: true, Data: data})
	return nil
}

// getTrimmedQuery returns a query parameter without surrounding whitespace, which pasted text often has.
func (c *requestContext) getTrimmedQuery(name string) string {
	return strings.TrimSpace(c.GetQuery(name))
}

func (c *requestContext) parseRunQuery() (model.RunQuery, error) {
	from, fromErr := c.parseTime("from")
	to, toErr := c.parseTime("to")
	query := model.RunQuery{
		IDPrefix:    c.getTrimmedQuery("q"),
		CreatedFrom: from,
		CreatedTo:   to,
		PageSize:    listPageSize,
		Cursor:      c.GetQuery("after"),
	}
	if name := c.GetQuery("status"); name != "" {
		status, err := model.ParseStatus(name)
		if err != nil {
			return query, err
		}
		query.Statuses = []model.Status{status}
	}
	return query, cmp.Or(fromErr, toErr)
}

// parseTime parses the value of a datetime-local input as UTC. It returns nil if the parameter is absent.
func (c *requestContext) parseTime(name string) (*timestamppb.Timestamp, error) {
	if c.GetQuery(name) == "" {
		return nil, nil
	}
	parsed, err := time.Parse("2006-01-02T15:04", c.GetQuery(name))
	if err != nil {
		return nil, newInvalidError(
			"%s must be a time in UTC such as 2030-01-31T14:30, not %.40q",
			name,
			c.GetQuery(name),
		)
	}
	return timestamppb.New(parsed), nil
}

// hasTag matches tag as "key=value", as "key" for any value, or as "" for any run.
func hasTag(run *protocol.OrchestrationState, tag string) bool {
	key, expected, hasValue := strings.Cut(tag, "=")
	actual, present := run.Tags[strings.TrimSpace(key)]
	return tag == "" || present && (!hasValue || actual == strings.TrimSpace(expected))
}
