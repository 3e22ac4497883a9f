// Package locate works out which server a command should call, and with which token.
package locate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/cli/clierr"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/local"
)

// A Finder holds what the command line says about the server. Any field may be empty.
type Finder struct {
	URL        string
	Token      string
	DataFolder string
	ConfigPath string

	// folderOnly means that only the `brood up` on the data folder will do. Once set it stays, so that
	// a command never turns to another installation at the default address while its own restarts.
	folderOnly bool
}

// Find returns the server. Ask again after a lost connection, since `brood up` may come back on another port.
//
// The URL is the flag's, BROOD_URL, that of the `brood up` on the data folder, or the default. The token is the
// flag's, BROOD_TOKEN, that of the `brood up` at that URL, the config's, or on this machine the data folder's.
func (f *Finder) Find() (client.Server, error) {
	server := client.Server{
		URL:   cmp.Or(f.URL, os.Getenv("BROOD_URL")),
		Token: strings.TrimSpace(cmp.Or(f.Token, os.Getenv("BROOD_TOKEN"))),
	}
	if server.URL != "" && server.Token != "" {
		_, err := hostOf(server.URL)
		return server, err
	}
	folder, err := readFolder(f.DataFolder)
	if err != nil {
		return server, err
	}
	if server.URL == "" {
		// A folder that cannot be read matters only if the user named it, or the token must come from it.
		if folder.unreadable != nil && (f.DataFolder != "" || server.Token == "") {
			return server, folder.unreadable
		}
		server.URL, err = f.defaultURL(folder)
		if err != nil {
			return client.Server{Expected: folder.running}, err
		}
	}
	host, err := hostOf(server.URL)
	if err != nil {
		return server, err
	}
	if folder.running && server.URL == folder.up.API {
		server.Expected = true
		server.Token = cmp.Or(server.Token, folder.up.Token)
		server.TLS, err = trustOnly(folder.up.CertFile)
		if err != nil {
			return server, err
		}
	}
	if server.Token == "" {
		server.Token, err = f.storedToken(folder, host)
	}
	return server, err
}

// A folderState is what a data folder says of the `brood up` that runs on it, or last ran on it.
type folderState struct {
	path       local.Folder
	running    bool
	published  bool
	up         local.Addresses // if published
	unreadable error
	token      string // "" if the folder has none
}

func readFolder(flag string) (folderState, error) {
	path, err := local.FindFolder(flag)
	if err != nil {
		return folderState{}, clierr.Usage(err)
	}
	state := folderState{path: path}
	state.up, err = path.Addresses()
	state.published = err == nil
	if !errors.Is(err, fs.ErrNotExist) {
		state.unreadable = err
	}
	state.running = path.Running()
	state.token, _ = path.Token() // the server says so if a token is missing
	return state, nil
}

// routerRunsApart reports whether the folder's router was started by `brood serve`, which leaves no address in it.
func (s folderState) routerRunsApart() bool {
	if s.published {
		return s.up.API == ""
	}
	return !s.running && s.token != ""
}

func (f *Finder) defaultURL(folder folderState) (string, error) {
	named := f.DataFolder != "" || os.Getenv("BROOD_DATA") != ""
	if !folder.routerRunsApart() && (folder.running || named) {
		f.folderOnly = true
	}
	switch {
	case !f.folderOnly:
		return "http://" + local.DefaultListen, nil
	case !folder.running:
		return "", unavailable("nothing is running on the data folder %s; start it with `brood up`", folder.path)
	case folder.up.API == "":
		return "", unavailable("`brood up` is still starting on %s", folder.path)
	default:
		return folder.up.API, nil
	}
}

func (f *Finder) storedToken(folder folderState, host string) (string, error) {
	if f.ConfigPath != "" {
		source, err := reload.Open(f.ConfigPath)
		if err != nil {
			return "", clierr.Usage(err)
		}
		token := source.Current().Gateway.Token
		if token != "" {
			return string(token), nil
		}
	}
	// The folder's token is not for other hosts to see.
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		return cmp.Or(folder.up.Token, folder.token), nil
	}
	return "", nil
}

func hostOf(address string) (string, error) {
	parsed, err := client.ParseURL(address)
	if err != nil {
		return "", clierr.Usagef("--url or BROOD_URL must be http://HOST:PORT or https://HOST:PORT, as in http://%s",
			local.DefaultListen)
	}
	return parsed.Hostname(), nil
}

func unavailable(format string, args ...any) error {
	return &client.Error{Reason: broodv1.ErrorReason_ERROR_REASON_UNAVAILABLE, Message: fmt.Sprintf(format, args...)}
}
