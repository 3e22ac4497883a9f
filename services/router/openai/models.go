package openai

import (
	"net/http"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/services/router/auth"
)

const (
	defaultModel = "brood"
	// plainModel is an agent without its tools and instructions, for the titles and tags that chat front ends ask for.
	plainModel = "brood-plain"
)

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func modelNamed(id string) model { return model{ID: id, Object: "model", OwnedBy: "brood"} }

func (s *Server) listModels(w http.ResponseWriter, req *http.Request) error {
	models := []model{modelNamed(defaultModel)}
	for _, agent := range auth.From(req.Context()).Agents(s.Config.Current()) {
		models = append(models, modelNamed(defaultModel+"/"+agent.ID))
	}
	writeJSON(w, http.StatusOK, struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{"list", append(models, modelNamed(plainModel))})
	return nil
}

func (s *Server) getModel(w http.ResponseWriter, req *http.Request) error {
	_, err := agentOf(auth.From(req.Context()), s.Config.Current(), req.PathValue("id"))
	if err == nil {
		writeJSON(w, http.StatusOK, modelNamed(req.PathValue("id")))
	}
	return err
}

func splitModel(model string) (family, agentID string) {
	name := strings.ToLower(strings.TrimSpace(model))
	family, agentID, _ = strings.Cut(strings.Replace(name, ":", "/", 1), "/")
	return family, agentID
}

func isPlain(model string) bool {
	family, _ := splitModel(model)
	return family == plainModel
}

// agentOf finds the agent that a model's name stands for. It is nil where the name leaves that open.
func agentOf(caller *auth.Caller, cfg *config.Config, model string) (*config.Agent, error) {
	family, id := splitModel(model)
	switch {
	case !slices.Contains([]string{"", defaultModel, plainModel, "openclaw", "agent"}, family):
		return nil, refusal.New(refusal.NotFound, "there is no model %.100q; use brood, or brood/AGENT", model)
	case id == "default" && cfg.Agent(id) == nil:
		return nil, nil
	}
	return caller.Agent(cfg, id)
}
