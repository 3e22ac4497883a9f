package locate

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/client"
	"github.com/brood-agents/brood/internal/local"
)

func isolate(t *testing.T) local.Folder {
	dir := t.TempDir()
	t.Setenv("BROOD_DATA", dir)
	t.Setenv("BROOD_URL", "")
	t.Setenv("BROOD_TOKEN", "")
	return local.Folder(dir)
}

func TestFolderTokenIsOnlyForThisMachine(t *testing.T) {
	token, err := isolate(t).EnsureToken()
	require.NoError(t, err)
	for address, want := range map[string]string{"http://127.0.0.1:1": token, "https://brood.example": ""} {
		found, err := (&Finder{URL: address}).Find()
		require.NoError(t, err)
		assert.Equal(t, want, found.Token, address)
	}
}

func TestTheFinderFollowsAnUpThroughItsLife(t *testing.T) {
	folder := isolate(t)
	finder := &Finder{}
	found, err := finder.Find()
	require.ErrorIs(t, err, client.ErrUnavailable)
	assert.False(t, found.Expected)

	unlock, err := folder.Lock()
	require.NoError(t, err)
	found, err = finder.Find()
	require.ErrorContains(t, err, "still starting")
	assert.True(t, found.Expected)

	require.NoError(t, folder.Publish(local.Addresses{API: "http://127.0.0.1:1", Token: "of-the-up"}))
	found, err = finder.Find()
	require.NoError(t, err)
	assert.Equal(t, client.Server{URL: "http://127.0.0.1:1", Token: "of-the-up", Expected: true}, found)

	unlock()
	_, err = finder.Find()
	assert.ErrorContains(t, err, "nothing is running on the data folder")
}

func TestARouterThatRunsApartIsAtTheDefaultAddress(t *testing.T) {
	token, err := isolate(t).EnsureToken()
	require.NoError(t, err)
	found, err := (&Finder{}).Find()
	require.NoError(t, err)
	assert.Equal(t, client.Server{URL: "http://" + local.DefaultListen, Token: token}, found)
}

func TestTheTokenIsTheFlagsThenTheEnvironmentsThenTheConfigs(t *testing.T) {
	path := filepath.Join(string(isolate(t)), "brood.json5")
	require.NoError(t, os.WriteFile(path, []byte(`{gateway: {auth: {token: "of-the-config"}}}`), 0o600))
	tokenWith := func(flag string) string {
		found, err := (&Finder{URL: "https://brood.example", Token: flag, ConfigPath: path}).Find()
		require.NoError(t, err)
		return found.Token
	}
	assert.Equal(t, "of-the-config", tokenWith(""))
	t.Setenv("BROOD_TOKEN", "of-the-environment\n")
	assert.Equal(t, "of-the-environment", tokenWith(""))
	assert.Equal(t, "of-the-flag", tokenWith("of-the-flag"))
}

func TestOnlyTheCertificateInTheFileIsTrusted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cert.pem")
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("ours")})
	require.NoError(t, os.WriteFile(path, text, 0o600))
	config, err := trustOnly(path)
	require.NoError(t, err)
	verify := func(raw string) error {
		return config.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{{Raw: []byte(raw)}}})
	}
	assert.NoError(t, verify("ours"))
	assert.ErrorContains(t, verify("another"), "not the one in")
}
