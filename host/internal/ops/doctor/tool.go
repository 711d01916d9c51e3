package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/tools"
)

// claimsOf lists the tools that a config's steps want. Without steps, or without the config, which may be nil, it asks for OpenTofu.
func claimsOf(cfg *config.Config) []tools.Claim {
	if cfg == nil || len(cfg.Steps) == 0 {
		return []tools.Claim{{Want: cmp.Or(cfg, &config.Config{}).ToolOf(&config.Step{})}}
	}
	return cfg.ToolClaims()
}

func (v *examination) checkTools(ctx context.Context, claims []tools.Claim) {
	if len(claims) == 0 {
		v.note(toolCheck, "", Skipped, "no step runs OpenTofu")
		return
	}
	chooser := &tools.Chooser{Catalog: &tools.Catalog{}, Platform: tools.ThisPlatform}
	inReach := v.env != nil && v.env.Ledger != nil && v.env.Prefix != "" && !v.failed(bucketCheck)
	if inReach {
		var err error
		platform := tools.ThisPlatform
		if !v.runsHere {
			platform = cmp.Or(v.env.Description.JobPlatform, platform)
		}
		if chooser, err = v.env.Tools.Chooser(ctx, platform, ""); err != nil {
			v.fail(toolCheck, "", err, "check that you may read the bucket")
			return
		}
	}
	var seen []tools.Want
	for _, claim := range claims {
		like := tools.Want{Name: claim.Want.Name, Kind: claim.Want.Kind, Version: claim.Want.Version}
		if slices.Contains(seen, like) {
			continue
		}
		seen = append(seen, like)
		if like.Name != "" && !inReach {
			v.note(toolCheck, "", Skipped, like.Name+" lies in the bucket, which is out of reach")
		} else {
			v.checkChoice(ctx, chooser, claim)
		}
	}
}

func (v *examination) checkChoice(ctx context.Context, chooser *tools.Chooser, claim tools.Claim) {
	choice, err := chooser.Choose(ctx, claim.Name, claim.Want)
	if err != nil {
		v.fail(toolCheck, "", err, "")
		return
	}
	version, err := chooser.Version(ctx, choice)
	if err == nil {
		err = tools.CheckOldest(choice.Kind, version)
	}
	switch {
	case err != nil:
		v.fail(toolCheck, "", err, "install it again, or put a working one earlier on the PATH")
	case choice.Build != nil:
		v.note(toolCheck, "", OK, choice.String())
	default:
		v.note(toolCheck, "", OK, fmt.Sprintf("%s %s at %s", choice.Kind.Program(), version, choice.Path))
	}
}
