package notifytest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// The only token and channel that the Slack server knows.
const (
	SlackToken   = "xoxb-0000-planted-token"
	SlackChannel = "C0123456789"
)

// SlackPost is one message in the channel.
type SlackPost struct {
	TS, Thread string
	Broadcast  bool
	// Text is the message's own, which a notification shows.
	Text string
	// Blocks holds the text of each block.
	Blocks []string
}

func (p SlackPost) String() string { return p.Text + "\n" + strings.Join(p.Blocks, "\n") }

type slackText struct {
	Type, Text string
	Verbatim   bool
}

// Slack serves chat.postMessage below /api/. Like Slack, it refuses with 200.
func Slack(t testing.TB) *Server[SlackPost] {
	return serve(t, func(s *Server[SlackPost], w http.ResponseWriter, request *http.Request) {
		post := SlackPost{
			TS: fmt.Sprintf("1700000000.%06d", len(s.accepted)+1), Thread: request.PostFormValue("thread_ts"),
			Broadcast: request.PostFormValue("reply_broadcast") == "true", Text: request.PostFormValue("text"),
		}
		refusal := ""
		switch sound := post.readBlocks(t, request.PostFormValue("blocks")); {
		case request.URL.Path != "/api/chat.postMessage":
			refusal = "unknown_method"
		case request.Header.Get("Authorization") != "Bearer "+SlackToken:
			refusal = "invalid_auth"
		case request.PostFormValue("channel") != SlackChannel:
			refusal = "channel_not_found"
		case post.Text == "":
			refusal = "no_text"
		case utf8.RuneCountInString(post.Text) > 4000:
			refusal = "msg_too_long"
		case !sound:
			refusal = "invalid_blocks"
		case post.Thread != "" && !slices.ContainsFunc(s.accepted, func(p SlackPost) bool { return p.TS == post.Thread && p.Thread == "" }):
			refusal = "cannot_reply_to_message"
		}
		w.Header().Set("Content-Type", "application/json")
		if refusal != "" {
			fmt.Fprintf(w, `{"ok": false, "error": %q}`, refusal)
			return
		}
		s.accepted = append(s.accepted, post)
		fmt.Fprintf(w, `{"ok": true, "channel": %q, "ts": %q}`, SlackChannel, post.TS)
	})
}

func (p *SlackPost) readBlocks(t testing.TB, encoded string) (sound bool) {
	var blocks []struct {
		Type     string
		Text     slackText
		Elements []slackText
	}
	if json.Unmarshal([]byte(encoded), &blocks) != nil || len(blocks) > 50 {
		return false
	}
	for _, block := range blocks {
		texts := block.Elements
		if block.Type == "section" {
			texts = []slackText{block.Text}
		}
		for _, text := range texts {
			if length := utf8.RuneCountInString(text.Text); length == 0 || length > 3000 {
				return false
			}
			if text.Type == "mrkdwn" && !text.Verbatim {
				t.Errorf("Slack would look for mentions in %q", text.Text)
			}
			p.Blocks = append(p.Blocks, text.Text)
		}
	}
	return true
}
