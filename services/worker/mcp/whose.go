package mcp

import (
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/header"
)

// A call says whose it is, so that a server can check that. This comes from the run's record,
// and travels beside the arguments, where nothing that a model writes can reach.

// runKey holds a call's *broodv1.Run in its context.
type runKey struct{}

func metaOf(run *broodv1.Run) sdk.Meta {
	return sdk.Meta{
		"brood/project": run.GetProject(),
		"brood/user":    run.GetUser(),
		"brood/run":     run.GetId(),
		"brood/rootRun": run.GetRootRunId(),
		"brood/session": run.GetSessionKey(),
		"brood/agent":   run.GetAgentId(),
	}
}

func addHeadersOf(run *broodv1.Run, to http.Header) {
	to.Set(header.Project, header.Encode(run.GetProject()))
	to.Set(header.User, header.Encode(run.GetUser()))
	to.Set(header.Run, run.GetId())
}
