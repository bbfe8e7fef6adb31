package node

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

func init() {
	handlers.Register(handleQueryInstances)
	handlers.Register(handleListIDs)
	handlers.Register(handleQueryEntities)
	handlers.Register(handleListParked)
	handlers.Register(handleListFailedSignals)
}

func handleQueryInstances(c requestContext, call *protocol.Request_QueryInstances) (protocol.ReplyBody, error) {
	page, err := listPage(c, query.View.ListInstances, call.QueryInstances.Query)
	return &protocol.Reply_Instances{Instances: page}, err
}

func handleListIDs(c requestContext, call *protocol.Request_ListIds) (protocol.ReplyBody, error) {
	page, err := listPage(c, query.View.ListEndedIDs, call.ListIds)
	return &protocol.Reply_Ids{Ids: page}, err
}

func handleQueryEntities(c requestContext, call *protocol.Request_QueryEntities) (protocol.ReplyBody, error) {
	page, err := listPage(c, query.View.ListEntities, call.QueryEntities.Query)
	return &protocol.Reply_Entities{Entities: page}, err
}

func handleListParked(c requestContext, call *protocol.Request_ListParked) (protocol.ReplyBody, error) {
	page, err := listPage(c, query.View.ListParked, call.ListParked)
	return &protocol.Reply_Parked{Parked: page}, err
}

func handleListFailedSignals(c requestContext, call *protocol.Request_ListFailedSignals) (protocol.ReplyBody, error) {
	page, err := listPage(c, query.View.ListFailedSignals, call.ListFailedSignals)
	return &protocol.Reply_FailedSignals{FailedSignals: page}, err
}

func listPage[Q, P any](
	c requestContext, list func(query.View, string, Q) (P, error), request Q,
) (page P, err error) {
	err = c.reader.runQuery(c.ctx, func(view query.View) (err error) {
		page, err = list(view, c.hub, request)
		return err
	})
	return page, err
}
