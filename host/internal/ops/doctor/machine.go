package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// checkHome asks of the nearest folder that exists, since a run makes the rest.
func (v *examination) checkHome() {
	home := v.options.Home
	dir := home
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	if err == nil && !info.IsDir() {
		err = unix.ENOTDIR
	} else if err == nil {
		err = unix.Access(dir, unix.R_OK|unix.W_OK|unix.X_OK)
	}
	switch {
	case err != nil:
		v.fail(homeCheck, "", fmt.Errorf("cannot write in %s: %w", dir, err), "set TERRACE_HOME to a folder that you can write")
	case dir != home:
		v.note(homeCheck, "", OK, home+" does not exist yet, and can be made")
	default:
		v.note(homeCheck, "", OK, home+" can be written")
	}
}
