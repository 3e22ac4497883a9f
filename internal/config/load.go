package config

import (
	"sync"

	"github.com/brood-agents/brood/internal/catalog"
	"github.com/brood-agents/brood/internal/config/document"
)

// sections lists the steps of a load, in order. A section declares a tagged struct (see document.Reader.Decode),
// decodes it from l.Root or, for each agent, with l.decodeAgent, and stores the result in l.cfg.
func (l *loader) sections() []func() {
	return []func(){
		l.readService,
		l.readAgents,
		l.readOutsideCallers,
		l.readWorkspaces,
		l.readUsersDir,
		l.readWorkspaceStore,
		l.readModels,
		l.readACP,
		l.readRouting,
		l.readTools,
		l.readExecApprovals,
		l.readProxy,
		l.readChats,
		l.readChannels,
		l.readMessages,
		l.readWeb,
		l.readMCP,
		l.readPrompts,
		l.readCron,
		l.readHeartbeats,
		l.readTenantLimits,
		l.readHooks,
		l.readWebhooks,
		l.readUnenforceable,
		l.noteDefaults,
		l.readUserModes,
	}
}

// Load reads the file at path and all that it pulls in. With an empty path it gives the defaults.
// Its error joins a *document.Error for each fault, up to a limit.
func Load(path string) (*Config, error) { return Read(document.NewReader(path), catalog.BuiltIn()) }

// Read is Load for a caller that keeps the reader, or has a newer catalogue.
func Read(r *document.Reader, listing *catalog.Catalog) (*Config, error) {
	if err := r.Open(); err != nil {
		return nil, err
	}
	return decode(r, listing)
}

// Parse is Load for text that stands in for the file at path.
func Parse(path string, text []byte) (*Config, error) {
	r := document.NewReader(path)
	if err := r.OpenText(text); err != nil {
		return nil, err
	}
	return decode(r, catalog.BuiltIn())
}

// A loader turns one document into settings.
type loader struct {
	*document.Reader
	cfg      *Config
	catalog  *catalog.Catalog
	defaults document.Value            // agents.defaults
	entries  map[*Agent]document.Value // each agent's entry in the roster
}

func decode(r *document.Reader, listing *catalog.Catalog) (*Config, error) {
	cfg := &Config{Path: r.Path, Dir: r.Dir, root: r.Root.Node, env: r.Env(), derived: &sync.Map{}}
	l := &loader{
		Reader:   r,
		cfg:      cfg,
		catalog:  listing,
		defaults: r.Get(r.Root, "agents", "defaults"),
		entries:  map[*Agent]document.Value{},
	}
	for _, section := range l.sections() {
		section()
	}
	l.refuseLostRestrictions()
	l.weighUnusedKeys()
	if err := r.Finish(); err != nil {
		return nil, err
	}
	cfg.Warnings = r.Warnings
	cfg.Findings = r.Findings
	cfg.ToolNames = r.ToolNames()
	cfg.secrets = r.Secrets()
	cfg.files = r.Files()
	if cfg.Gateway.KeyFile != "" {
		cfg.files = append(cfg.files, cfg.Gateway.KeyFile)
	}
	return cfg, nil
}

// decodeAgent decodes agents.defaults into target, and then the agent's own entry.
func (l *loader) decodeAgent(agent *Agent, target any) {
	l.Decode(l.defaults, target)
	l.Decode(l.entries[agent], target)
}
