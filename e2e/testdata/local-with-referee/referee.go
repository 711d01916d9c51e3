// overlay.json adds this file to the local backend. It then asks the test at
// $REFEREE before and after each call, which fails unless the test lets it pass.
package main

import (
	"net/http"
	"os"
	"strings"

	"github.com/terrace-iac/terrace/internal/testing/faults"
	"github.com/terrace-iac/terrace/plugins/local/internal/local"
)

func init() {
	local.Plugin.Backend, local.Plugin.Env = faults.Refereed(local.Plugin.Backend, allows), append(local.Plugin.Env, "REFEREE")
}

func allows(call string) bool {
	if os.Getenv("REFEREE") == "" {
		return true
	}
	reply, err := http.Post(os.Getenv("REFEREE"), "text/plain", strings.NewReader(call))
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}
