package dashboard

import (
	"cmp"
	"slices"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// maxOverviewRows bounds the lists of queues and workers.
const maxOverviewRows = 50

type overviewData struct {
	Gauges []gauge
	// Ready is a lower bound if IsReadyLowerBound is set. Unserved counts the ready tasks that no worker accepts.
	Ready, Running, Unserved int
	IsReadyLowerBound        bool
	Queues                   []dispatch.QueueStats
	Workers                  []dispatch.WorkerStats
	QueueCount, WorkerCount  int
	Nodes                    []cluster.Node
	Parked                   *protocol.ListParkedResponse
	FailedSignals            *protocol.ListFailedSignalsResponse
	Latest, Failed           []*protocol.OrchestrationState
}

func (c *requestContext) showOverview() error {
	const recentRunCount = 5
	overview, err := c.node.Overview(c.r.Context(), c.Hub)
	if err != nil {
		return err
	}
	parked, parkedErr := c.sendCall(model.NewListParkedCall(""))
	failedSignals, signalsErr := c.listFailedSignals("", "")
	latest, latestErr := c.queryRuns(model.RunQuery{PageSize: recentRunCount})
	failed, failedErr := c.queryRuns(model.RunQuery{
		Statuses: []model.Status{protocol.OrchestrationStatus_FAILED},
		PageSize: recentRunCount,
	})
	if err := cmp.Or(parkedErr, signalsErr, latestErr, failedErr); err != nil {
		return err
	}

	samples := c.meter.recordSample(c.Hub, overview.Counters, joinResponsiveNodes(overview.Nodes))
	data := overviewData{
		Gauges: []gauge{
			samples.buildGauge("Runs started", classRunning, statemachine.RunsStarted),
			samples.buildGauge("Runs completed", classCompleted, statemachine.RunsCompleted),
			samples.buildGauge("Runs failed", classFailed, statemachine.RunsFailed),
			samples.buildGauge("Activities", classRunning, statemachine.Activities),
			samples.buildGauge("Activity failures", classFailed, statemachine.ActivityFailures),
			samples.buildGauge("Entity operations", classRunning, statemachine.Operations),
		},
		QueueCount:    len(overview.Queues),
		WorkerCount:   len(overview.Workers),
		Nodes:         overview.Nodes,
		Parked:        parked.GetParked(),
		Latest:        latest.OrchestrationState,
		Failed:        failed.OrchestrationState,
		FailedSignals: failedSignals,
	}
	for _, queue := range overview.Queues {
		data.Ready += queue.Ready
		data.Running += queue.Running
		data.IsReadyLowerBound = data.IsReadyLowerBound || queue.Spilled
		if queue.Workers == 0 {
			data.Unserved += queue.Ready
		}
	}
	// Queues without a worker sort first, and then by descending length.
	slices.SortFunc(overview.Queues, func(a, b dispatch.QueueStats) int {
		return cmp.Or(
			min(a.Workers, 1)-min(b.Workers, 1),
			b.Ready-a.Ready,
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Version, b.Version),
		)
	})
	data.Queues = overview.Queues[:min(len(overview.Queues), maxOverviewRows)]
	data.Workers = overview.Workers[:min(len(overview.Workers), maxOverviewRows)]
	c.renderPage(page{Template: "overview", Title: "Overview", Section: "overview", Live: true, Data: data})
	return nil
}

// joinResponsiveNodes returns the addresses of the nodes whose counters the overview sums.
func joinResponsiveNodes(nodes []cluster.Node) (addresses string) {
	for _, n := range nodes {
		if !n.Silent {
			addresses += n.Address + " "
		}
	}
	return addresses
}

func (c *requestContext) showParked() error {
	reply, err := c.sendCall(model.NewListParkedCall(c.GetQuery("after")))
	if err == nil {
		c.renderPage(
			page{Template: "parked", Title: "Parked work", Section: "parked", Live: true, Data: reply.GetParked()},
		)
	}
	return err
}
