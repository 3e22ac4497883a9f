package openai

import (
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnUnstreamedAnswerSendsItsHeadersBeforeClientsGiveUp(t *testing.T) {
	for taken, want := range map[time.Duration]string{239 * time.Second: "", 265 * time.Second: "   "} {
		synctest.Test(t, func(t *testing.T) {
			w := httptest.NewRecorder()
			out := openJSON(w)
			time.Sleep(taken)
			assert.Equal(t, want != "", out.close())
			time.Sleep(time.Hour)
			assert.Equal(t, want, w.Body.String())
			assert.Equal(t, want != "", w.Flushed)
		})
	}
}
