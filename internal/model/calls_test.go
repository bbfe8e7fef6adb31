package model_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

func TestStartAlwaysSetsReusePolicy(t *testing.T) {
	for policy, expected := range map[model.ReusePolicy][]model.Status{
		model.ReplaceNone:     nil,
		model.ReplaceFinished: model.TerminalStatuses,
		model.ReplaceLive:     model.AllStatuses,
		"unknown":             nil,
	} {
		request := &protocol.Request{Call: model.NewStartCall(model.Start{Name: "greet", Reuse: policy})}
		actual := request.GetStart().OrchestrationIdReusePolicy
		if actual == nil || !slices.Equal(actual.ReplaceableStatus, expected) {
			t.Errorf("the policy %q gives %v, expected %v", policy, actual, expected)
		}
	}
}

func TestBuildersRejectInvalidArguments(t *testing.T) {
	getError := func(_ protocol.Call, err error) error { return err }
	_, statusErr := model.ParseStatusLists([]string{"failed, running"}, model.TerminalStatuses)
	for expectedValue, err := range map[string]error{
		"@account@ada": getError(model.NewPurgeCall("@account@ada", false)),
		"@account@bob": getError(model.NewPurgeBatchCall([]string{"order-1", "@account@bob"}, false)),
		"order-1":      getError(model.NewDeleteEntityCall("order-1")),
		"state":        getError(model.NewPutEntityCall("@account@ada", nil)),
		"running":      statusErr,
	} {
		if protocol.GetCode(err) != protocol.CodeInvalidArgument || !strings.Contains(err.Error(), expectedValue) {
			t.Errorf("got the error %v, expected an invalid argument that names %q", err, expectedValue)
		}
	}
}

func TestEncodeReasonReturnsJSONString(t *testing.T) {
	if actual := model.EncodeReason(""); actual != nil {
		t.Errorf("an empty reason gives %v, expected nil", actual)
	}
	if actual, expected := model.EncodeReason("a \"<b>\"\xff").Value, "\"a \\\"<b>\\\"\uFFFD\""; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}

func TestTerminateRuleIgnoresCanceledRun(t *testing.T) {
	const canceled = protocol.OrchestrationStatus_CANCELED
	if !model.TerminateRule.IsIgnored(canceled) || model.TerminateRule.IsChanged(canceled) {
		t.Error("a terminate changes a canceled run, expected it to be ignored")
	}
}
