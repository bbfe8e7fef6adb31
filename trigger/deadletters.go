package trigger

import (
	"context"
	"fmt"
	"net/http"
)

// DeadLetter is a message that could not be handled, with the reason.
type DeadLetter struct {
	Message
	Reason string
}

// Resend passes each dead letter of queue to handle, with its original id, and removes those that succeed. The
// messages bypass the queue, so the other subscribers of a topic get no duplicate. A dead letter that fails again
// stays, and is passed to failed with the new reason. failed may be nil.
func Resend(ctx context.Context, queue Queue, handle Handler, failed func(DeadLetter)) (sent int, err error) {
	err = queue.DeadLetters(ctx, func(letter DeadLetter) bool {
		err := invokeHandler(ctx, handle, letter.Message)
		if err == nil {
			sent++
		} else if failed != nil {
			failed(DeadLetter{Message: letter.Message, Reason: err.Error()})
		}
		return err == nil
	})
	return sent, err
}

// DeadLettersHTTP lists the queue's dead letters on GET, and calls [Resend] on POST. Mount it behind your own
// authentication. It answers {"sent": N, "remaining": N, "letters": [{"id", "reason", "body"}]}, with the
// first 100 that remain, and the first 4,096 characters of each body. If some could not be read, the
// status is 503 and the answer also has "error".
func DeadLettersHTTP(queue Queue, handle Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		report := deadLetterReport{Letters: []deadLetterView{}}
		var err error
		switch r.Method {
		case http.MethodGet:
			err = queue.DeadLetters(r.Context(), func(letter DeadLetter) bool { report.add(letter); return false })
		case http.MethodPost:
			report.Sent, err = Resend(r.Context(), queue, handle, report.add)
		default:
			w.Header().Set("Allow", "GET, POST")
			writeError(w, http.StatusMethodNotAllowed, "GET lists the dead letters, and POST sends them again")
			return
		}
		if err != nil {
			report.Error = "reading the dead letters: " + err.Error()
			writeJSON(w, http.StatusServiceUnavailable, report)
			return
		}
		writeJSON(w, http.StatusOK, report)
	})
}

type deadLetterReport struct {
	Sent      int              `json:"sent"`
	Remaining int              `json:"remaining"`
	Letters   []deadLetterView `json:"letters"`
	Error     string           `json:"error,omitempty"`
}

type deadLetterView struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
	Body   string `json:"body"`
}

func (r *deadLetterReport) add(letter DeadLetter) {
	if r.Remaining++; r.Remaining <= 100 {
		r.Letters = append(r.Letters, deadLetterView{ID: letter.ID, Reason: letter.Reason, Body: fmt.Sprintf("%.4096s", letter.Body)})
	}
}
