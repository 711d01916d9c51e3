//go:build unix

package plugin

import (
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// otherWriters says who can change a file, apart from this user, root and the
// owner of terrace itself, and gives the command that stops them.
func otherWriters(info fs.FileInfo) (who, fix string) {
	owner := info.Sys().(*syscall.Stat_t)
	switch {
	case info.Mode()&0o002 != 0:
		return "other users", "chmod go-w"
	case info.Mode()&0o020 != 0 && !isPrivateGroup(owner):
		return "the other members of its group", "chmod go-w"
	case owner.Uid != 0 && int(owner.Uid) != os.Geteuid() && !ownsTerrace(owner.Uid):
		return "another user, who owns it,", "chown " + strconv.Itoa(os.Geteuid())
	}
	return "", ""
}

// isPrivateGroup allows for systems that give each user a group and umask 002.
func isPrivateGroup(owner *syscall.Stat_t) bool {
	account, err := user.LookupId(strconv.Itoa(int(owner.Uid)))
	if err != nil || account.Gid != strconv.Itoa(int(owner.Gid)) {
		return false
	}
	group, err := user.LookupGroupId(account.Gid)
	return err == nil && group.Name == account.Username
}

func ownsTerrace(uid uint32) bool {
	self, err := executable()
	if err != nil {
		return false
	}
	info, err := os.Stat(self)
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == uid
}
