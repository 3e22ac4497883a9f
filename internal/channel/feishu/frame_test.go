package feishu

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPingHasEveryRequiredField(t *testing.T) {
	const numbers, header = "0800" + "1000" + "1807" + "2000", "2a0c" + "0a0474797065" + "120470696e67"
	assert.Equal(t, numbers+header, hex.EncodeToString(pingFrame(7)))
}

func TestAFrameThatIsCutShortIsAnError(t *testing.T) {
	ping := pingFrame(7)
	f, err := decodeFrame(ping)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"type": "ping"}, f.headers)
	_, err = decodeFrame(ping[:len(ping)-1])
	assert.ErrorIs(t, err, errBadFrame)
}

func TestPartsAreJoinedInTheirOwnOrderAndEachEventApart(t *testing.T) {
	j := newJoiner()
	add := func(id, index, payload string) string {
		whole, _ := j.add(frame{
			headers: map[string]string{"message_id": id, "sum": "2", "seq": index}, payload: []byte(payload),
		})
		return string(whole)
	}
	assert.Empty(t, add("a", "1", "two"))
	assert.Empty(t, add("a", "1", "two"))
	assert.Empty(t, add("a", "2", "beyond the last"))
	assert.Empty(t, add("b", "0", "other"))
	assert.Equal(t, "one two", add("a", "0", "one "))
}
