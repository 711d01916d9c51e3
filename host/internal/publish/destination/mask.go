package destination

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/sdk"
)

// masked returns the changes as they may leave the machine.
func masked(changes []change, secrets *mask.Masker) []sdk.Folder {
	hide := secrets.ForFiles()
	folders := make([]sdk.Folder, len(changes))
	for i, c := range changes {
		folders[i].Path = c.folder
		for _, name := range slices.Sorted(maps.Keys(c.files)) {
			if file := c.files[name]; !strings.HasPrefix(name, config.CertificatesDir+"/") {
				folders[i].Files = append(folders[i].Files, sdk.File{Path: name, Content: []byte(hide(string(file.Content))), Executable: file.Executable})
			}
		}
	}
	return folders
}
