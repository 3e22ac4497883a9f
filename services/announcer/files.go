package announcer

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/markup"
	"github.com/brood-agents/brood/internal/outgoing"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/store"
)

const maxFileNameBytes = 240

// textAndFiles parts a delivery for a chat into its Markdown and the paths of its files. Only a run's words name any.
func textAndFiles(rec *storev1.DeliveryRecord) (text string, paths []string) {
	if !isRunsWords(rec) {
		return chatText(rec), nil
	}
	return outgoing.SplitFiles(chatText(rec))
}

func isRunsWords(rec *storev1.DeliveryRecord) bool {
	event := rec.GetEvent()
	return rec.GetRun() != nil && (event == storev1.Event_EVENT_RUN_ENDED || event == storev1.Event_EVENT_TEXT)
}

// sendFile sends one of a delivery's files, or in its place a line that says why the chat does not get it.
func (a *Announcer) sendFile(
	ctx context.Context, platform channel.Channel, rec *storev1.DeliveryRecord, filePath, key string,
) error {
	to := rec.GetAddress().GetChat()
	name := fileName(filePath)
	in := store.ChatText{UserID: rec.GetUserId(), RunID: rec.GetRun().GetId(), Text: chatText(rec)}
	kept, err := a.DB.ChatFile(ctx, in, filePath)
	if err != nil {
		return err
	}
	sender, takesFiles := platform.(channel.FileSender)
	var reason string
	switch {
	case len(kept.Data) == 0:
		reason = cmp.Or(kept.Fault, "brood has no copy of it")
	case !takesFiles:
		reason = "files cannot be sent on this platform"
	default:
		file := channel.File{Name: name, MediaType: mediaType(name, kept.Data), Data: kept.Data}
		err := sender.SendFile(ctx, to, file, key)
		if err == nil || channel.AsError(err).Temporary {
			return err
		}
		a.Log.Info("a platform refused a file", "to", rec.GetDelivery().GetDestination(), "error", err)
		reason = "the platform refused it"
	}
	notice := fmt.Sprintf("The file %s is not attached: %s.", markup.Literal(name), reason)
	return platform.Send(ctx, to, platform.Style().Render(notice)[0], key)
}

// fileName gives away nothing of where a file lies.
func fileName(filePath string) string {
	return record.Clip(strings.Join(strings.Fields(path.Base(filePath)), " "), maxFileNameBytes)
}

// mediaType believes the content of an image, and otherwise the name if that says anything.
func mediaType(name string, data []byte) string {
	found := http.DetectContentType(data)
	byName := mime.TypeByExtension(path.Ext(name))
	if byName != "" && !strings.HasPrefix(found, "image/") {
		found = byName
	}
	withoutParameters, _, _ := strings.Cut(found, ";")
	return withoutParameters
}
