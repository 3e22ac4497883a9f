package core

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
)

// Output is what one batch yields.
type Output struct {
	Changes
	Orders map[string]*busv1.Orders // by holder
	Spans  []Span
}

// Changes must be stored together. Those from Rewinds to Deleted must be applied in the order of the fields.
type Changes struct {
	Version    uint64 // rises with every batch, also across leaders
	Time       time.Time
	Sessions   []*storev1.SessionRecord
	Runs       []*storev1.RunRecord
	Rewinds    []Rewind
	Entries    []Entry
	Forks      []Fork
	Deleted    []record.SessionName // sessions to remove, with their transcripts
	Queued     []*Item
	Read       []uint64 // tickets of inbox items to remove
	Waits      []Wait
	ModelCalls []ModelCall
	Calls      []Call
	Saves      []int64 // of folders, staged by workers
	Receipts   []Receipt
	Deliveries []*storev1.DeliveryRecord
	Spend      map[SpendKey]*broodv1.Usage
	// DailySpend is the dollars that count against each account, besides an agent's own usage.
	DailySpend map[string]float64
	// Erased is the users whose ids are retired. Their stored deliveries go too.
	Erased []string
	Gates  []*storev1.GateRecord

	EarlierPhases []EarlierPhases
}

// Empty reports whether there is nothing to store.
func (ch *Changes) Empty() bool {
	rows := len(ch.Sessions) + len(ch.Runs) + len(ch.Deleted) + len(ch.Queued)
	return rows+len(ch.Receipts)+len(ch.Deliveries)+len(ch.Gates)+len(ch.Erased) == 0
}

// An Entry is a message appended to a transcript.
type Entry struct {
	SessionID string
	Run       *storev1.RunRecord
	Message   *broodv1.Message
}

// A Wait is a wait that has opened or ended.
type Wait struct {
	Run  *storev1.RunRecord
	Wait *storev1.Wait
}

// A ModelCall is an attempt to call a model that has ended.
type ModelCall struct {
	Run                     *storev1.RunRecord
	Number                  int32 // among the run's, from 1
	Model                   string
	Usage                   *broodv1.Usage
	Outcome                 storev1.ModelOutcome
	Error                   string
	CacheMiss               broodv1.CacheMiss
	IsKeepAlive             bool
	StartedAt, FirstTokenAt *timestamppb.Timestamp
	Request                 []byte // as the worker gave it
}

// EarlierPhases are those that have left a run's record. First counts the ones before them.
type EarlierPhases struct {
	RunID  string
	First  int32
	Phases []int64
}

// A Call is one of a model's calls that has got its result.
type Call struct {
	Run    *storev1.RunRecord
	Call   *storev1.OpenCall
	Failed bool
}

// A Rewind removes a transcript's stored messages from a seq on.
type Rewind struct {
	SessionID string
	From      int32
}

// A Fork copies the messages from Start up to End into a new transcript.
type Fork struct {
	From, To   string
	UserID     string
	Start, End int32
}

// An Item is a message in a run's inbox.
type Item struct {
	Ticket  uint64
	RunID   string
	Message *broodv1.Message // nil while it is packed

	packed       []byte
	size         int
	tokens       int64 // an estimate
	stored, read bool
}

// A Receipt records that a command's key has been used.
type Receipt struct {
	Key    string
	Digest []byte
	RunID  string
}

// SpendKey is what usage is summed by.
type SpendKey struct{ Project, UserID, Agent, Model, Source string }

// A Span is a stretch of a run's life that ended in this batch.
type Span struct {
	Kind    SpanKind
	Record  *storev1.RunRecord
	Attempt int32
	Start   time.Time
	Lost    bool // a turn whose worker fell silent or never began it
}

// SpanKind says what a run was doing during a span.
type SpanKind int

// The kinds of span.
const (
	SpanQueue SpanKind = iota
	SpanTurn
	SpanAnnounce // the moment at which its result reached its parent
	SpanRun
)
