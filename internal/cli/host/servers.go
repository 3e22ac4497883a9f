package host

import (
	"net/url"
	"os"
	"strings"

	"github.com/brood-agents/brood/internal/cli/clierr"
)

// ReadServerURLs sets the URLs of Postgres and NATS that the environment gives.
func (h *Host) ReadServerURLs() (err error) {
	h.DatabaseURL, err = h.serverURL("BROOD_DATABASE")
	if err != nil {
		return err
	}
	h.NATSURL, err = h.serverURL("BROOD_NATS")
	return err
}

// serverURL reads PREFIX_URL. If that names a user and no password, PREFIX_PASSWORD_FILE supplies one.
func (h *Host) serverURL(prefix string) (string, error) {
	address := os.Getenv(prefix + "_URL")
	passwordFile := os.Getenv(prefix + "_PASSWORD_FILE")
	if passwordFile == "" {
		return address, nil
	}
	h.Private = append(h.Private, passwordFile)
	parsed, _ := url.Parse(address) // what is not one URL is left for its client to judge
	if parsed == nil || parsed.User == nil {
		return address, nil
	}
	_, hasPassword := parsed.User.Password()
	if hasPassword {
		return address, nil
	}
	password, err := os.ReadFile(passwordFile)
	if err != nil {
		return "", clierr.Usagef("%s_PASSWORD_FILE: %w", prefix, err)
	}
	parsed.User = url.UserPassword(parsed.User.Username(), strings.TrimSpace(string(password)))
	return parsed.String(), nil
}
