package a2a

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/brood-agents/brood/internal/config"
)

const (
	textType = "text/plain"
	anyType  = "*/*"

	keyScheme = "key"
)

// serveCard needs no key. So unless the config says otherwise, a card says only how to call its agent, and is the
// same whether that agent exists or not. GetExtendedAgentCard has the rest.
func (s *Server) serveCard(w http.ResponseWriter, req *http.Request) {
	cfg := s.Config.Current()
	var id string
	if name := req.PathValue("agent"); name != "" {
		id = config.NormalizeID(name)
	}
	card := bareCard(cfg, req, id)
	if meant := cmp.Or(id, cfg.DefaultAgent.ID); slices.Contains(cfg.Gateway.A2A.PublicCards, meant) {
		card = describe(bareCard(cfg, req, meant), cfg.Agent(meant))
	}
	w.Header().Set("Content-Type", "application/json")
	// It may repeat the request's host, so no shared cache is to keep it.
	w.Header().Set("Cache-Control", "private, max-age=60")
	_ = json.NewEncoder(w).Encode(card) // the reader may be gone
}

// bareCard takes an empty id for the caller's default agent.
func bareCard(cfg *config.Config, req *http.Request, agentID string) *sdk.AgentCard {
	address := baseURL(cfg, req) + "/a2a"
	if agentID != "" {
		address += "/" + agentID
	}
	const unknown = "An agent served by brood."
	name := cmp.Or(agentID, "brood")
	return &sdk.AgentCard{
		Name:                name,
		Description:         unknown,
		Version:             "1",
		SupportedInterfaces: []*sdk.AgentInterface{sdk.NewAgentInterface(address, sdk.TransportProtocolJSONRPC)},
		Capabilities:        sdk.AgentCapabilities{Streaming: true, ExtendedAgentCard: true},
		DefaultInputModes:   []string{textType, "application/json", anyType},
		DefaultOutputModes:  []string{textType, anyType},
		Skills:              []sdk.AgentSkill{{ID: name, Name: name, Description: unknown, Tags: []string{"agent"}}},
		SecuritySchemes: sdk.NamedSecuritySchemes{
			keyScheme: sdk.HTTPAuthSecurityScheme{Scheme: "Bearer", Description: "A key of brood's, or its API token"},
		},
		SecurityRequirements: sdk.SecurityRequirementsOptions{{keyScheme: {}}},
	}
}

// describe adds to a card what the config says of its agent, and returns it.
func describe(card *sdk.AgentCard, agent *config.Agent) *sdk.AgentCard {
	card.Name = cmp.Or(agent.Name, card.Name)
	card.Description = cmp.Or(agent.Description, card.Description)
	card.Skills[0].Name = card.Name
	card.Skills[0].Description = card.Description
	return card
}

// baseURL is where the client of a request reaches the API.
func baseURL(cfg *config.Config, req *http.Request) string {
	scheme := "http"
	if req.TLS != nil || req.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	return cmp.Or(string(cfg.Gateway.A2A.BaseURL), scheme+"://"+req.Host)
}
