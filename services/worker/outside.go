package worker

import (
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/telemetry"
)

// acpHost lends a turn to the driver of an outside agent.
type acpHost struct{ turn *turn }

func (h acpHost) Session() *storev1.AcpSession {
	return h.turn.state.GetSession().GetRuntimeState().GetAcp()
}

func (h acpHost) Span(span telemetry.FinishedSpan) { h.turn.span(span) }

func (h acpHost) Stream() (add func(string), end func()) {
	d := h.turn.newDeltas()
	return d.add, d.close
}

func (h acpHost) News() <-chan struct{} { return h.turn.lease.News() }
