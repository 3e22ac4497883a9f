package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/config"
)

const (
	// minTokenBytes is the least that a token has where other machines can try it.
	minTokenBytes    = 16
	followTokenEvery = 250 * time.Millisecond
)

// findToken takes the environment's token, the config's, that of the `brood up` joined, or the folder's.
func (h *Host) findToken(cfg *config.Config) (config.Secret, error) {
	token := cmp.Or(strings.TrimSpace(os.Getenv("BROOD_TOKEN")), string(cfg.Gateway.Token))
	if token == "" && h.joined {
		up, err := h.Folder.Addresses()
		if err != nil {
			return "", err
		}
		token = up.Token
	}
	if token != "" {
		return config.Secret(token), nil
	}
	token, err := h.Folder.EnsureToken()
	return config.Secret(token), err
}

// checkToken refuses an API token that others could guess or would hold.
func checkToken(token config.Secret, hooks config.Hooks, listener net.Listener) error {
	if listener == nil {
		return nil
	}
	const tooShort = "%s has %d bytes; it needs at least %d, since brood listens on %s and not only on loopback"
	address := listener.Addr().(*net.TCPAddr)
	exposed := !address.IP.IsLoopback()
	switch {
	case exposed && len(token) < minTokenBytes:
		return fmt.Errorf(tooShort, "the API token", len(token), minTokenBytes, address)
	case exposed && hooks.Enabled && len(hooks.Token) < minTokenBytes:
		return fmt.Errorf(tooShort, "hooks.token", len(hooks.Token), minTokenBytes, address)
	case hooks.Enabled && hooks.Token == token:
		return errors.New("hooks.token must differ from the API token, which has every right")
	default:
		return nil
	}
}

func (h *Host) usableToken(cfg *config.Config) (config.Secret, error) {
	token, err := h.findToken(cfg)
	if err != nil {
		return "", err
	}
	err = checkToken(token, cfg.Hooks, h.Listener)
	if err != nil {
		return "", clierr.Usage(err)
	}
	return token, nil
}

// A tokenFollower holds the API token in force.
type tokenFollower struct {
	host    *Host
	current atomic.Value
	publish func(config.Secret) error // may be nil
}

func (f *tokenFollower) token() config.Secret { return f.current.Load().(config.Secret) }

// followToken sets Token, and keeps CurrentToken up to date until ctx ends. The listeners must be open.
func (h *Host) followToken(ctx context.Context, publish func(config.Secret) error) error {
	token, err := h.usableToken(h.Config.Current())
	if err != nil {
		return err
	}
	follower := &tokenFollower{host: h, publish: publish}
	follower.current.Store(token)
	h.Token = token
	h.CurrentToken = follower.token
	// A reload with an unfit token is like any broken config: the last good one stays in force.
	h.Config.Require(func(cfg *config.Config) error {
		_, err := h.usableToken(cfg)
		return err
	})
	go follower.run(ctx)
	return nil
}

func (f *tokenFollower) run(ctx context.Context) {
	ticker := time.NewTicker(followTokenEvery)
	defer ticker.Stop()
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := f.update()
		if err != nil && !failing {
			f.host.Log.Error("the API token cannot be brought up to date", "error", err)
		}
		failing = err != nil
	}
}

func (f *tokenFollower) update() error {
	token, err := f.host.usableToken(f.host.Config.Current())
	if err != nil || token == f.token() {
		return err
	}
	f.current.Store(token)
	f.host.Log.Info("the API token has changed")
	if f.publish == nil {
		return nil
	}
	return f.publish(token)
}
