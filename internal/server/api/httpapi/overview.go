package httpapi

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

type overviewResponse struct {
	Workers []workerView `json:"workers"`
	Queues  []queueView  `json:"queues"`
	Nodes   []nodeView   `json:"nodes,omitempty"`
}

type nodeView struct {
	Address    string `json:"address"`
	Partitions int    `json:"partitions"`
	Self       bool   `json:"self,omitempty"`
	Silent     bool   `json:"silent,omitempty"`
}

type workerView struct {
	Name     string    `json:"name,omitempty"`
	Since    time.Time `json:"since"`
	Takes    []string  `json:"takes,omitempty"`
	Running  int       `json:"running"`
	Draining bool      `json:"draining,omitempty"`
}

type queueView struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Version   string `json:"version,omitempty"`
	Operation string `json:"operation,omitempty"`
	Ready     int    `json:"ready"`
	More      bool   `json:"more,omitempty"`
	Running   int    `json:"running"`
	Workers   int    `json:"workers"`
}

func (r *request) getOverview(*noQuery) error {
	o, err := r.node.Overview(r.http.Context(), r.Hub)
	if err != nil {
		return err
	}
	response := overviewResponse{Workers: []workerView{}, Queues: []queueView{}}
	for _, n := range o.Nodes {
		response.Nodes = append(response.Nodes, nodeView(n))
	}
	for _, w := range o.Workers {
		runningCount := 0
		for _, count := range w.InFlight {
			runningCount += count
		}
		response.Workers = append(response.Workers, workerView{
			Name:     w.Name,
			Since:    w.Since.UTC(),
			Takes:    w.Names,
			Running:  runningCount,
			Draining: w.Draining,
		})
	}
	for _, q := range o.Queues {
		row := queueView{
			Kind:    q.Kind.DisplayName(),
			Name:    q.Name,
			Ready:   q.Ready,
			More:    q.Spilled,
			Running: q.Running,
			Workers: q.Workers,
		}
		if q.Kind == protocol.Kind_ENTITY {
			row.Operation = q.Version
		} else {
			row.Version = q.Version
		}
		response.Queues = append(response.Queues, row)
	}
	return r.sendJSON(response)
}

type hubView struct {
	Name string `json:"name"`
}

func (r *request) listHubs(*noQuery) error {
	names, err := r.node.ListHubs(r.http.Context())
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return r.Grant.CheckHub(name) != nil })
	return sendPage(r, names, "", func(name string) jsonObject { return encodeJSON(hubView{Name: name}) })
}
