package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func TestAnAccountInheritsAccessButNoToken(t *testing.T) {
	cfg := configtest.Parse(t, `{channels: {telegram: {botToken: "one", allowFrom: [1], accounts: {
		Work: {botToken: "two", dmPolicy: "allowlist"}, bare: {},
		twin: {botToken: "two"}, off: {botToken: "three", enabled: false}}}}}`)
	require.Len(t, cfg.Accounts, 2)
	work := cfg.Account("telegram", "work")
	assert.Equal(t, config.Secret("two"), work.Token)
	assert.Equal(t, config.Senders{"1"}, work.AllowFrom)
	assert.Equal(t, config.AdmitListed, work.DMPolicy)
	assert.Equal(t, config.AdmitPaired, cfg.FirstAccount("telegram").DMPolicy)
	assert.Regexp(t, `(?s)bare: is off: it has no botToken.*twin: is off: .* same token`, warnings(cfg))
}

func TestAnAccountThatCannotWorkIsOffWithAWarning(t *testing.T) {
	for keys, want := range map[string]string{
		`whatsapp: {allowFrom: ["+15550001"]}`:                "not WhatsApp Web",
		`whatsapp: {accessToken: "t", phoneNumberId: 1}`:      "appSecret",
		`slack: {botToken: "t", appToken: "a", mode: "http"}`: "Socket Mode",
	} {
		cfg := configtest.Parse(t, "{channels: {"+keys+"}}")
		assert.Empty(t, cfg.Accounts)
		assert.Contains(t, strings.Join(cfg.Warnings, "\n"), want)
	}
}

func TestTheOwnersChat(t *testing.T) {
	const both = `channels: {telegram: {botToken: "t", allowFrom: [1, 2]}, discord: {accounts: {work: {token: "d"}}}}`
	owner := configtest.Parse(t, `{`+both+`, commands: {ownerAllowFrom: [9, "slack:U1", "discord:5"]}}`).OwnerChat()
	assert.Equal(t, "discord", owner.GetChannel())
	assert.Equal(t, "work", owner.GetAccountId())
	assert.Equal(t, "user:5", owner.GetPeerId())
	assert.Nil(t, configtest.Parse(t, `{`+both+`}`).OwnerChat())
	onePerson := configtest.Parse(t, `{channels: {telegram: {botToken: "t", allowFrom: ["tg:1"]}}}`)
	assert.Equal(t, "1", onePerson.OwnerChat().GetPeerId())
}

func TestAPhoneNumberMatchesAsPeopleWriteIt(t *testing.T) {
	assert.True(t, config.Senders{"+1 (555) 000-1234"}.Name(config.WhatsApp, "15550001234"))
}
