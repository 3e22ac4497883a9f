package doctor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/brood-agents/brood/internal/cli/humanize"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/remote"
	"github.com/brood-agents/brood/services/worker/mcp"
)

const cardTimeout = 10 * time.Second

// checkEach checks things side by side, and keeps their order.
func checkEach[T any](all []T, check func(T) Finding) []Finding {
	findings := make([]Finding, len(all))
	var checks sync.WaitGroup
	for i, one := range all {
		checks.Go(func() { findings[i] = check(one) })
	}
	checks.Wait()
	return findings
}

func checkMCPServers(ctx context.Context, cfg *config.Config) []Finding {
	return checkEach(cfg.MCP, func(server *config.MCPServer) Finding {
		place := "mcp.servers." + server.Name
		switch tools, err := mcp.Check(ctx, cfg, server); {
		case err != nil:
			return failed(server.Name+": "+record.Clean(err.Error()), "check "+place+"; until then runs lack its tools")
		case tools == 0:
			return warning(server.Name+" offers no tool", "check "+place+".toolFilter")
		default:
			return ok(server.Name + ": " + humanize.Plural(tools, "tool"))
		}
	})
}

func checkRemoteAgents(ctx context.Context, cfg *config.Config) []Finding {
	ctx, cancel := context.WithTimeout(remote.ForRun(ctx, remote.Run{}), cardTimeout)
	defer cancel()
	var remotes []*config.Agent
	for _, agent := range cfg.Agents {
		if agent.Remote != nil {
			remotes = append(remotes, agent)
		}
	}
	return checkEach(remotes, func(agent *config.Agent) Finding {
		client, err := remote.Open(ctx, cfg, agent.Remote)
		if err != nil {
			return failed(agent.ID+": "+cfg.Mask(err.Error()), "check the url and the headers of its runtime")
		}
		return ok(fmt.Sprintf("%s: its card names it %.64q", agent.ID, cfg.Mask(client.Card.Name)))
	})
}
