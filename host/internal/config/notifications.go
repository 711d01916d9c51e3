package config

import (
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
	"github.com/terrace-iac/terrace/internal/words"
)

var messageTypes = []string{"started", "success", "failure", "progress", "approvals", "drift", "modules", "sources", "schedule"}

func (o *Object) readNotifications() {
	taken := names{}
	var wrapper *value.Entry
	o.Each("notifications", func(o *Object) {
		name := o.word("name")
		o.Require("the notification", "give it a name", "name")
		entry := &Notification{Name: name.Value, Context: o.tagged("context", tags.OutsideSteps), MessageTypes: o.readMessageTypes()}
		o.readNotifier(entry)
		if url := entry.Settings.Value.Entry("wrapper_url"); entry.Plugin.Value == "api" && url != nil && url.Value.Text != "" {
			if wrapper != nil {
				o.mistakes.Add(url.Pos, fmt.Sprintf("wrapper_url is already set on line %d", wrapper.Pos.Line), "keep it on one notification")
			}
			wrapper = url
		}
		if name.Value != "" && taken.claim(o.parser, name, "notification") && entry.Plugin.Value != "" {
			o.config.Notifications = append(o.config.Notifications, entry)
		}
	})
}

func (o *Object) readMessageTypes() (types []string) {
	for _, word := range o.words("message_types") {
		if o.oneOf(word, "a message type", messageTypes) && !slices.Contains(types, word.Value) {
			types = append(types, word.Value)
		}
	}
	if len(types) == 0 {
		return []string{"approvals", "failure"}
	}
	return types
}

// readNotifier takes the one key that is not terrace's own as a plugin's name.
// A key that cannot be one is left to be reported as unknown.
func (o *Object) readNotifier(notification *Notification) {
	own := slices.Clone(o.known)
	for _, entry := range o.Value.Entries {
		isMap := entry.Value.Kind == value.Map
		misspelt := words.Nearest(entry.Key, own) != "" && !isMap
		if slices.Contains(own, entry.Key) || misspelt || notification.Plugin.Value != "" && !isMap {
			continue
		}
		name, settings := Text{entry.Key, entry.Pos}, o.settings(entry.Key, tags.OutsideSteps)
		if notification.Plugin.Value != "" {
			o.mistakes.Add(entry.Pos, fmt.Sprintf("the notification already goes to %s", notification.Plugin.Value), "give each notifier a notification of its own")
		} else if (isMap || entry.Value.Absent()) && o.Fits(name, "a notifier", pluginName) {
			notification.Plugin, notification.Settings = name, settings
		}
	}
	if len(o.known) == len(own) {
		o.mistakes.Add(o.Pos, "the notification names no notifier", "add a key such as slack, teams or api, with that notifier's settings below it")
	}
}
