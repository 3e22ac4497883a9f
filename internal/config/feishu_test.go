package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/config/configtest"
)

func TestFeishuAccountsTakeOpenClawsKeys(t *testing.T) {
	cfg := configtest.Parse(t, `{channels: {feishu: {
		appId: " cli_a ", appSecret: "one", domain: "Lark", connectionMode: "websocket", groupPolicy: "allowall",
		defaultAccount: "Main", typingIndicator: false, allowFrom: ["lark:ou_1"],
		accounts: {
			main: {appId: "cli_b", appSecret: "two", domain: "https://open.example/", resolveSenderNames: false},
			home: {appId: "cli_c", appSecret: "three", domain: "feishu"},
			bare: {}, twin: {appId: "cli_b", appSecret: "two"},
			hooked: {appId: "cli_d", appSecret: "four", connectionMode: "webhook"},
		}}}}`)
	require.Len(t, cfg.Accounts, 3)
	assert.Equal(t, config.Connection{
		Platform: config.Feishu, ID: "main", APIURL: "https://open.example",
		AppID: "cli_b", AppSecret: "two", NoTyping: true, NoNames: true,
	}, cfg.FirstAccount("feishu").Connection)
	assert.Equal(t, "https://open.feishu.cn", cfg.Account("feishu", "home").APIURL)
	own := cfg.Account("feishu", "default")
	assert.Equal(t, "cli_a https://open.larksuite.com", own.AppID+" "+own.APIURL)
	assert.Equal(t, config.AdmitAll, own.GroupPolicy)
	assert.True(t, own.AllowFrom.Name(config.Feishu, "ou_1"))
	for _, want := range []string{"bare: is off: it needs appId", "the same appId", "no webhook mode"} {
		assert.Contains(t, warnings(cfg), want)
	}
}

func TestFeishuKeysThatBroodDoesNotHonourAreNamed(t *testing.T) {
	for key, value := range map[string]string{
		"encryptKey": `"k"`, "verificationToken": `"t"`, "webhookPath": `"/p"`, "botName": `"b"`, "streaming": "true",
		"renderMode": `"card"`, "replyInThread": `"enabled"`, "groupSessionScope": `"group_sender"`,
		"topicSessionMode": `"enabled"`, "dynamicAgentCreation": "{enabled: true}", "tools": "{doc: true, perm: false}",
		"dms": "{ou_1: {systemPrompt: 'p'}}", "mediaMaxMb": "30", "textChunkLimit": "2000", "dmHistoryLimit": "5",
	} {
		cfg := configtest.Parse(t, `{channels: {feishu: {appId: "a", appSecret: "s", `+key+": "+value+"}}}")
		assert.Len(t, cfg.Accounts, 1)
		assert.Contains(t, warnings(cfg), key)
	}
}

func TestOnFeishuGroupAllowFromListsGroups(t *testing.T) {
	no := false
	for keys, want := range map[string]config.Rooms{
		`groups: {"*": {requireMention: false}}`: {},
		`groupAllowFrom: ["chat:oc_1"], groups: {"*": {requireMention: false}, oc_2: {}}`: {
			"oc_1": {RequireMention: &no}, "oc_2": {},
		},
		`groupAllowFrom: ["*"], groupSenderAllowFrom: ["ou_1"], groups: {oc_2: {allowFrom: ["ou_2"]}}`: {
			"*": {Users: config.Senders{"ou_1"}}, "oc_2": {Users: config.Senders{"ou_2"}},
		},
		`groupPolicy: "open", groupSenderAllowFrom: ["ou_1"]`: {"*": {Users: config.Senders{"ou_1"}}},
	} {
		account := configtest.Parse(t, `{channels: {feishu: {appId: "a", appSecret: "s", `+keys+"}}}").Accounts[0]
		assert.Equal(t, want, account.Rooms, keys)
		assert.Empty(t, account.GroupAllowFrom)
	}
}

func TestAFeishuTargetIsAPersonOrAGroup(t *testing.T) {
	account := config.Connection{Platform: config.Feishu}
	for to, want := range map[string]string{
		"ou_1": "user:ou_1", "feishu:user:ou_1": "user:ou_1", "oc_1": "oc_1", "chat:oc_1": "oc_1",
	} {
		assert.Equal(t, want, account.Target(to).GetPeerId())
	}
	assert.Equal(t, "ou_1", config.PersonOf(account.Target("ou_1")))
}
