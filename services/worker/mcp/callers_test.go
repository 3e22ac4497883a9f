package mcp

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/rights"
)

func serverWithProgram(t *testing.T) *server {
	return &server{MCPServer: &config.MCPServer{Command: "x"}, life: t.Context(), connections: map[Caller]*connection{}}
}

func use(t *testing.T, s *server, userID string) *connection {
	caller := Caller{"main", userID}
	c, err := s.acquire(caller)
	require.NoError(t, err)
	s.release(caller, c)
	return c
}

func TestAnIdleSessionIsClosedUnlessItIsTheOperators(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serverWithProgram(t)
		operators, idle, busy := use(t, s, rights.OperatorID), use(t, s, "idle"), use(t, s, "busy")
		_, err := s.acquire(Caller{"main", "busy"})
		require.NoError(t, err)
		time.Sleep(idleLife + time.Second)
		assert.Error(t, idle.life.Err())
		assert.NoError(t, busy.life.Err())
		assert.NoError(t, operators.life.Err())
		assert.Len(t, s.connections, 2)
	})
}

func TestSessionsAreBoundedAndTheLongestIdleGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serverWithProgram(t)
		var opened []*connection
		for i := range maxProgramSessions + 1 {
			opened = append(opened, use(t, s, fmt.Sprint(i)))
			time.Sleep(time.Second)
		}
		assert.Error(t, opened[0].life.Err())
		assert.NoError(t, opened[1].life.Err())
		assert.Len(t, s.connections, maxProgramSessions)

		for i := range maxProgramSessions {
			_, err := s.acquire(Caller{"main", fmt.Sprint(i + 1)})
			require.NoError(t, err)
		}
		_, err := s.acquire(Caller{"main", "one more"})
		assert.ErrorContains(t, err, "busy with 32 other users")
		use(t, s, rights.OperatorID)
	})
}
