package sdk

import "errors"

// Wrap these with fmt.Errorf and %w. The message and errors.Is both survive
// the trip to the host.
var (
	// ErrNotFound means that the thing asked for does not exist.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that a write's condition did not hold.
	ErrConflict = errors.New("conflict")
	// ErrDenied means that the credentials are missing, wrong or too weak.
	ErrDenied = errors.New("denied")
	// ErrUnsupported means that the plugin lacks the capability.
	ErrUnsupported = errors.New("unsupported")
	// ErrTryAgain means that the call had no effect and may work later. The
	// host repeats it for about a minute.
	ErrTryAgain = errors.New("try again")
)
