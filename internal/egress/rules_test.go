package egress

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808",
		false: "0.0.0.0 0.1.2.3 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 " +
			"224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:127.0.0.1 fe80::1%eth0 " +
			"fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, IsPublic(netip.MustParseAddr(address)), address)
		}
	}
}

func TestListedHosts(t *testing.T) {
	var rules Rules
	for _, text := range []string{"10.1.2.3/16", "192.168.0.7:5000", "[fd00::1]:443", "fd01::/32", "Git.Example.:22"} {
		host, err := ParseHost(text)
		require.NoError(t, err, text)
		rules.Hosts = append(rules.Hosts, host)
	}
	for address, listed := range map[string]bool{
		"10.1.200.1:80": true, "[::ffff:10.1.0.1]:80": true, "10.2.0.1:80": false,
		"192.168.0.7:5000": true, "192.168.0.7:5001": false,
		"[fd00::1]:443": true, "[fd00::1]:80": false, "[fd01::9]:1": true,
	} {
		assert.Equal(t, listed, rules.ListsAddress(netip.MustParseAddrPort(address)), address)
	}
	assert.Equal(t, []string{"git.example"}, rules.NamesFor(22))
	assert.Empty(t, rules.NamesFor(443))
	assert.True(t, rules.NeedsDNS())
	assert.False(t, Rules{Hosts: rules.Hosts[:4]}.NeedsDNS())
}

func TestBadHosts(t *testing.T) {
	for _, text := range []string{
		"", "*.example.com", "https://example.com", "example.com/path", "example.com:0", "example.com:70000",
		"example.com:http", "10.0.0", "10.0.0.0/33", "two words", ":80",
	} {
		_, err := ParseHost(text)
		assert.Error(t, err, text)
	}
}
