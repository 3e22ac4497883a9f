// Package host puts together a process that runs services, for `brood up`, `brood serve` and `brood demo`.
package host

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pires/go-proxyproto"

	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/local"
	"github.com/brood-agents/brood/internal/node"
)

// A Host is a process that runs services. Its caller sets Services, Log and Ready in Options,
// and the fields below. Its methods work out the rest of Options.
type Host struct {
	node.Options
	Folder        local.Folder
	ConfigPath    string
	Listen        string // the router's address; "" is the default, or a free port if that is taken
	ProxyProtocol bool   // a connection to the router may begin with a PROXY header that names its caller
	MetricsListen string // "" serves no metrics

	joined bool // it uses the servers of the `brood up` on the folder
}

// OpenConfig loads the config and logs its warnings.
func (h *Host) OpenConfig() error {
	source, err := reload.Open(h.ConfigPath)
	if err != nil {
		return clierr.Usage(err)
	}
	h.Config = source
	for _, warning := range source.Current().Warnings {
		h.Log.Warn(warning)
	}
	return nil
}

// APIURL is where a client on this machine finds the router. It is "" if this process runs none.
func (h *Host) APIURL() string {
	if h.Listener == nil {
		return ""
	}
	address := *h.Listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if h.Config.Current().Gateway.CertFile != "" {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

func (h *Host) runs(service node.Service) bool { return slices.Contains(h.Services, service) }

// chooseVaultSecret takes BROOD_VAULT_KEY, or else the folder's secret.
func (h *Host) chooseVaultSecret() error {
	if !h.runs(node.Router) && !h.runs(node.Announcer) {
		return nil
	}
	secret := strings.TrimSpace(os.Getenv("BROOD_VAULT_KEY"))
	if secret != "" && len(secret) < minTokenBytes {
		return clierr.Usagef("BROOD_VAULT_KEY needs at least %d bytes", minTokenBytes)
	}
	var err error
	if secret == "" {
		secret, err = h.Folder.EnsureVaultSecret()
	}
	if err != nil { // a service needs no data folder that it can write to
		h.Log.Warn("only the API token opens webhooks' secrets here; set BROOD_VAULT_KEY", "error", err)
	}
	h.VaultSecret = config.Secret(secret)
	return nil
}

func (h *Host) openListeners() (err error) {
	if h.MetricsListen != "" {
		h.MetricsListener, err = listenTCP("--metrics-listen", h.MetricsListen)
		if err != nil {
			return err
		}
		h.Log.Info("serving metrics", "url", "http://"+h.MetricsListener.Addr().String()+"/metrics")
	}
	if !h.runs(node.Router) {
		return nil
	}
	err = h.openAPIListener()
	if err == nil && h.ProxyProtocol {
		h.Listener = &proxyproto.Listener{Listener: h.Listener, ConnPolicy: headerIsOptional}
	}
	return err
}

// headerIsOptional lets health checks, and commands on the router's own machine, connect directly.
func headerIsOptional(proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
	return proxyproto.USE, nil
}

func (h *Host) openAPIListener() (err error) {
	h.Listener, err = listenTCP("--listen", cmp.Or(h.Listen, local.DefaultListen))
	defaultIsTaken := h.Listen == "" && errors.Is(err, syscall.EADDRINUSE)
	if !defaultIsTaken {
		return err
	}
	h.Listener, err = listenTCP("--listen", "127.0.0.1:0")
	if err != nil {
		return err
	}
	h.Log.Warn(local.DefaultListen+" is taken; listening on a free port", "url", h.APIURL())
	return nil
}

func listenTCP(flag, address string) (net.Listener, error) {
	_, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, clierr.Usagef("%s must be HOST:PORT: %w", flag, err)
	}
	return net.Listen("tcp", address)
}

func (h *Host) runServices(ctx context.Context) error {
	err := h.chooseVaultSecret()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go h.Config.Watch(ctx, h.Log)
	h.Private = append(h.Private, string(h.Folder))
	h.CacheDir, err = filepath.Abs(cmp.Or(os.Getenv("BROOD_CACHE"), filepath.Join(string(h.Folder), "cache")))
	if err != nil {
		return err
	}
	err = node.Run(ctx, h.Options)
	if err != nil {
		return err
	}
	// With every service left out, Postgres and NATS are still to be kept running.
	<-ctx.Done()
	return nil
}
