package notifytest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
)

// TeamsPath follows the Teams server's URL. Its signature is the credential.
const (
	TeamsSignature = "planted-signature"
	TeamsPath      = "/workflows/0a1b/triggers/manual/paths/invoke?sig=" + TeamsSignature
)

// Card is one Adaptive Card.
type Card struct {
	// Markdown holds the texts that Teams reads as Markdown, and Plain the others.
	Markdown, Plain []string
	Links           []string
}

func (c Card) String() string {
	return strings.Join(c.Markdown, "\n") + "\n" + strings.Join(c.Plain, "\n")
}

// Teams is a workflow. That answers 202 to a card that it drops later, so this
// one fails the test.
func Teams(t testing.TB) *Server[Card] {
	return serve(t, func(s *Server[Card], w http.ResponseWriter, request *http.Request) {
		if request.URL.RequestURI() != TeamsPath {
			http.Error(w, "no access to "+request.URL.String(), http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusAccepted)
		body, _ := io.ReadAll(request.Body)
		card, sound := readCard(body)
		if !sound || len(body) > 28_000 || request.Header.Get("Content-Type") != "application/json" {
			t.Errorf("Teams would drop this message of %d bytes: %.500s", len(body), body)
			return
		}
		s.accepted = append(s.accepted, card)
	})
}

func readCard(body []byte) (card Card, sound bool) {
	type element struct {
		Type, Text, URL string
		Inlines         []element
	}
	var message struct {
		Type        string
		Attachments []struct {
			ContentType string
			Content     struct {
				Type, Version string
				Body, Actions []element
			}
		}
	}
	if json.Unmarshal(body, &message) != nil || message.Type != "message" || len(message.Attachments) != 1 {
		return card, false
	}
	attachment := message.Attachments[0]
	for _, e := range append(attachment.Content.Body, attachment.Content.Actions...) {
		switch {
		case e.Type == "TextBlock" && e.Text != "":
			card.Markdown = append(card.Markdown, e.Text)
		case e.Type == "RichTextBlock" && len(e.Inlines) == 1 && e.Inlines[0].Type == "TextRun" && e.Inlines[0].Text != "":
			card.Plain = append(card.Plain, e.Inlines[0].Text)
		case e.Type == "Action.OpenUrl":
			card.Links = append(card.Links, e.URL)
		default:
			return card, false
		}
	}
	return card, attachment.ContentType == "application/vnd.microsoft.card.adaptive" && attachment.Content.Type == "AdaptiveCard" && attachment.Content.Version == "1.4"
}
