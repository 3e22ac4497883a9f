package store

import (
	"context"
	"time"

	"github.com/brood-agents/brood/internal/store/column"
)

// ListenerLife is how long a port counts as brood's after it was last renewed.
const ListenerLife = 5 * time.Minute

// Ports returns the database's own.
func (s *Store) Ports() []uint16 {
	conn := s.Config().ConnConfig
	ports := []uint16{conn.Port}
	for _, fallback := range conn.Fallbacks {
		ports = append(ports, fallback.Port)
	}
	return ports
}

// RenewListeners records that a process of brood listens on these ports.
func (s *Store) RenewListeners(ctx context.Context, ports []uint16) error {
	return s.Queries.RenewListeningPorts(ctx, column.Of(ports, func(port uint16) int32 { return int32(port) }))
}

// Listeners returns the ports that were renewed within ListenerLife.
func (s *Store) Listeners(ctx context.Context) ([]uint16, error) {
	ports, err := s.Queries.ListeningPorts(ctx, column.Interval(ListenerLife))
	return column.Of(ports, func(port int32) uint16 { return uint16(port) }), err
}
