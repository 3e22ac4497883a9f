package worker

import "github.com/brood-agents/brood/internal/config"

// fit returns a model as its server has it. Any of the agent's keys will do for the question.
func (t *turn) fit(s *setup, m *config.Model) *config.Model {
	if m.API != config.Ollama {
		return m // spares every other step the lookup of its keys
	}
	credentials := s.Config.Credentials(s.Agent, m.Provider)
	if len(credentials) == 0 {
		return m
	}
	return t.client.Fit(t.lease.Context(), m, credentials[0].Key)
}
