package plugin

// Outcome is what a command did to a plugin, or found.
type Outcome struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Status is one of the constants below.
	Status string `json:"status"`
	Path   string `json:"path,omitempty"`
	// Detail says more, for a person.
	Detail string `json:"detail,omitempty"`
}

// The statuses of an Outcome.
const (
	StatusInstalled = "installed"
	StatusReplaced  = "replaced"
	StatusRemoved   = "removed"
	StatusPinned    = "pinned"
	StatusUnchanged = "unchanged"
	StatusOK        = "ok"
	StatusMissing   = "missing"
	StatusChanged   = "changed"
	StatusRefused   = "refused"
)

// Failed says that the plugin would not be started.
func (o Outcome) Failed() bool {
	return o.Status == StatusMissing || o.Status == StatusChanged || o.Status == StatusRefused
}
