package config

import (
	"time"

	"github.com/brood-agents/brood/internal/config/document"
)

// readService reads what belongs to the installation rather than to an agent.
func (l *loader) readService() {
	cfg := l.cfg
	var file struct {
		Schema document.Value `key:"$schema"`
		Cron   struct {
			Lane int `key:"maxConcurrentRuns" range:"1,100000"`
		} `key:"cron"`
		Retention struct {
			Days time.Duration `key:"days" unit:"24h"`
		} `key:"retention"`
		Gateway struct {
			Auth struct {
				Mode  document.Located[string] `key:"mode"`
				Token Secret                   `key:"token"`
			} `key:"auth"`
			TLS struct {
				Enabled  document.Located[bool] `key:"enabled"`
				CertPath string                 `key:"certPath" as:"path"`
				KeyPath  string                 `key:"keyPath" as:"path"`
			} `key:"tls"`
			HTTP struct {
				Endpoints struct {
					ChatCompletions struct {
						Enabled bool `key:"enabled"`
					} `key:"chatCompletions"`
					Responses struct {
						Enabled document.Located[bool] `key:"enabled"`
					} `key:"responses"`
				} `key:"endpoints"`
			} `key:"http"`
		} `key:"gateway"`
	}
	file.Cron.Lane = 1
	file.Gateway.HTTP.Endpoints.ChatCompletions.Enabled = true
	l.Decode(l.Root, &file)

	var defaults struct {
		Lane      int `key:"maxConcurrent" range:"1,100000"`
		Subagents struct {
			Lane         int           `key:"maxConcurrent" range:"1,100000"`
			ArchiveAfter time.Duration `key:"archiveAfterMinutes" unit:"1m"`
		} `key:"subagents"`
	}
	defaults.Lane = 4
	defaults.Subagents.Lane = 8
	defaults.Subagents.ArchiveAfter = time.Hour
	l.Decode(l.defaults, &defaults)

	cfg.Lanes = Lanes{Main: defaults.Lane, Subagent: defaults.Subagents.Lane, Cron: file.Cron.Lane}
	cfg.ArchiveAfter = defaults.Subagents.ArchiveAfter
	cfg.Retention = file.Retention.Days
	cfg.Gateway.NoChatCompletions = !file.Gateway.HTTP.Endpoints.ChatCompletions.Enabled
	cfg.Gateway.NoResponses = cfg.Gateway.NoChatCompletions
	if enabled := file.Gateway.HTTP.Endpoints.Responses.Enabled; enabled.At.IsSet() {
		cfg.Gateway.NoResponses = !enabled.V
	}
	cfg.Gateway.Token = file.Gateway.Auth.Token
	if mode := file.Gateway.Auth.Mode; mode.At.IsSet() && fold(mode.V) != "token" {
		l.Warn(mode.At, "brood always asks for a token")
	}
	if tls := file.Gateway.TLS; tls.Enabled.V {
		if tls.CertPath == "" || tls.KeyPath == "" {
			l.Fail(tls.Enabled.At, "needs certPath and keyPath; brood does not make certificates")
		}
		cfg.Gateway.CertFile = tls.CertPath
		cfg.Gateway.KeyFile = tls.KeyPath
	}
}
