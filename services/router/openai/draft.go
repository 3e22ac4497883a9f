package openai

import (
	"slices"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
)

// restartNotice ends text that has been sent and no longer holds. The protocols cannot take text back.
const restartNotice = "\n\n[The reply was interrupted, and starts again.]"

// A draft turns what a root writes into a response's messages. It does no I/O.
//
// Text is sent before it is committed, and so before anyone knows what it is. It may be the reply. It may come with
// tool calls, and is then commentary. Or its model call may be lost and made again: if that writes the same, the
// message just goes on, and otherwise it ends with restartNotice and is left out of the response.
type draft struct {
	rec    *storev1.Response // gets the messages that are whole
	stream streamForm

	itemID string          // of the open message, if there is one
	shown  strings.Builder // its text so far

	seq      int32 // of the transcript's message that is being written
	attempt  int32
	received int // how many of its bytes have come, with no gap
	// muted says that no more of it is sent until it is committed.
	muted bool
	// continued says that the open message was cut off at the model's limit. Its next piece repeats some words,
	// so the rest is sent when the run has joined the pieces.
	continued bool
}

func (d *draft) isOpen() bool { return d.itemID != "" }

// begin turns to the next message of the transcript.
func (d *draft) begin(seq int32, muted bool) {
	d.seq = seq
	d.attempt = 0
	d.received = 0
	d.muted = muted || d.continued
}

// add takes a delta of the current message. One that follows a gap is left to the committed text.
func (d *draft) add(delta *broodv1.TextDelta) {
	if d.muted || delta.GetSeq() != d.seq || delta.GetAttempt() < d.attempt {
		return
	}
	if delta.GetOffset() == 0 {
		d.attempt = delta.GetAttempt()
		d.received = 0
	}
	if delta.GetAttempt() != d.attempt || int(delta.GetOffset()) != d.received {
		return
	}
	shown, text := d.shown.String(), delta.GetText()
	before, ahead := shown[:d.received], shown[d.received:]
	d.received += len(text)
	switch {
	case strings.HasPrefix(text, ahead):
		d.send(text[len(ahead):])
	case !strings.HasPrefix(ahead, text):
		d.restart(before + text)
	}
}

func (d *draft) send(text string) {
	if text == "" {
		return
	}
	d.open()
	d.shown.WriteString(text)
	d.stream.addText(text)
}

func (d *draft) open() {
	if !d.isOpen() {
		d.itemID = newItemID(messageItem, d.rec.GetId())
		d.stream.openText(d.itemID)
	}
}

func (d *draft) restart(text string) {
	d.send(restartNotice)
	d.abandon()
	d.send(text)
}

// abandon ends the open message, if there is one, and leaves it out of the response.
func (d *draft) abandon() {
	if d.isOpen() {
		d.stream.closeText(d.take(), false)
	}
}

// take returns the open message, and forgets it.
func (d *draft) take() *storev1.Item {
	item := textMessage(assistantRole, d.shown.String())
	item.Id = d.itemID
	d.itemID = ""
	d.shown = strings.Builder{}
	d.continued = false
	return item
}

// lacking returns what must follow the text shown to make it whole. White space at the edges does not count.
func (d *draft) lacking(whole string) (rest string, fits bool) {
	rest, fits = strings.CutPrefix(whole, d.shown.String())
	if fits {
		return rest, true
	}
	return strings.CutPrefix(strings.TrimSpace(whole), strings.TrimSpace(d.shown.String()))
}

func (d *draft) complete(whole string) {
	rest, fits := d.lacking(whole)
	if fits {
		d.send(rest)
	} else {
		d.restart(whole)
	}
}

func (d *draft) close(commentary bool) {
	item := d.take()
	item.Commentary = commentary
	d.rec.Output = append(d.rec.Output, item)
	d.stream.closeText(item, true)
}

// awaitsCommit reports whether text has been sent of a message that commit has not been given.
func (d *draft) awaitsCommit() bool { return d.isOpen() && !d.continued }

// commit takes what the transcript has at the current seq, when that is not the run's reply.
func (d *draft) commit(message *broodv1.Message) {
	d.muted = true
	if message.GetRole() != record.Assistant {
		d.restart("")
		return
	}
	d.complete(outgoing.Clean(record.Text(message)))
	switch {
	case !d.isOpen():
	case message.GetCutOff():
		d.continued = true
	default:
		d.close(true)
	}
}

// finish sends what is left of the run's reply.
func (d *draft) finish(reply string) {
	if _, fits := d.lacking(reply); d.continued && !fits {
		d.close(true) // its last piece came with tool calls
	}
	if !d.isOpen() && d.promoteCommentary(reply) {
		return
	}
	d.complete(reply)
	d.open()
	d.close(false)
}

// promoteCommentary is for a run whose last words came with a closing tool call, and are its reply.
func (d *draft) promoteCommentary(reply string) bool {
	for _, item := range slices.Backward(d.rec.GetOutput()) {
		if item.GetType() == messageItem {
			item.Commentary = strings.TrimSpace(textOfItem(item)) != strings.TrimSpace(reply)
			return !item.GetCommentary()
		}
	}
	return false
}
