package dashboard

import (
	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

type failedSignalsData struct {
	// ID is the entity's id, or empty for the whole hub.
	ID            string
	FailedSignals *protocol.ListFailedSignalsResponse
}

// listFailedSignals returns one page. An empty entityID selects the whole hub.
func (c *requestContext) listFailedSignals(entityID, token string) (*protocol.ListFailedSignalsResponse, error) {
	reply, err := c.sendCall(model.NewListFailedSignalsCall(entityID, token))
	return reply.GetFailedSignals(), err
}

func (c *requestContext) showFailedSignals() error {
	signals, err := c.listFailedSignals(c.GetQuery("id"), c.GetQuery("after"))
	if err == nil {
		data := failedSignalsData{ID: c.GetQuery("id"), FailedSignals: signals}
		c.renderPage(
			page{
				Template: "failed-signals",
				Title:    "Failed signals",
				Section:  "failed-signals",
				Live:     true,
				Data:     data,
			},
		)
	}
	return err
}

// findSignalInput returns nil if the entity has no failed signal with signalID, or that signal has no input.
func (c *requestContext) findSignalInput(entityID, signalID string) (protocol.Payload, error) {
	if _, err := protocol.NormalizeEntityID(entityID); err != nil {
		return nil, newInvalidError("%v", err)
	}
	for token := ""; ; {
		signals, err := c.listFailedSignals(entityID, token)
		for _, signal := range signals.GetSignals() {
			if signal.Id == signalID {
				return signal.Input, nil
			}
		}
		if token = signals.GetContinuationToken(); token == "" {
			return nil, err
		}
	}
}
