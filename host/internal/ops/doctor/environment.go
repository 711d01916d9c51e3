package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/sdk"
)

// checkConfigFile returns what could be made of a config on disk. The other
// checks go on without one that cannot be read.
func (v *examination) checkConfigFile() (cfg *config.Config) {
	path := v.options.ConfigPath
	if path == "" {
		if v.options.Prefix == "" {
			v.checks = append(v.checks, Check{Name: configCheck, Status: Skipped, Detail: "there is no " + config.MainFile + " here",
				Fix: "give --config FILE, --prefix NAME or, for units, -e NAME; `terrace init` writes a new environment"})
		}
		return nil
	}
	tree, err := config.Read(path)
	if err != nil {
		v.fail(configCheck, "", err, "check the path in --config; `terrace init` writes a new environment")
	} else {
		parsed, diags := config.Parse(tree, v.options.Prefix)
		cfg = parsed
		if diags.Err() == nil {
			v.note(configCheck, "", OK, fmt.Sprintf("%s describes the environment %s", path, cfg.Prefix))
			_, warnings := environment.Certificates(cfg)
			diags = append(diags, warnings...)
		}
		v.include(configCheck, "", diags, "correct the file")
	}
	if cfg == nil {
		v.options.ConfigPath, v.options.Prefix = "", ""
	}
	return cfg
}

func (v *examination) wantsStored() bool { return v.options.ConfigPath == "" && v.options.Prefix != "" }

// namesBackend is false when nothing but the fall-back would choose one.
func (v *examination) namesBackend() bool {
	o := v.options
	return o.ConfigPath+o.Prefix+o.Cloud.Name+o.Cloud.Default != "" || len(o.Cloud.Flags) > 0 || o.Units != nil
}

// backendIsCertain is false when an unreadable setting could have chosen another.
func (v *examination) backendIsCertain() bool {
	return v.options.Cloud.Name+v.options.Cloud.Default != "" || v.env != nil && v.env.Config != nil && v.env.Config.Cloud.Value != ""
}

func (v *examination) checkBackend(ctx context.Context) {
	switch connected := v.checkCredentials(ctx); {
	case !connected:
		v.note(bucketCheck, "", Skipped, "the backend is not open")
		if v.wantsStored() {
			v.note(configCheck, "", Skipped, "the stored config is out of reach")
		}
	case v.wantsStored():
		v.checkStoredConfig(ctx)
	case v.env.Prefix == "":
		v.note(bucketCheck, "", Skipped, "no prefix names a bucket")
	default:
		v.checkBucket(ctx)
	}
}

func (v *examination) checkCredentials(ctx context.Context) bool {
	switch {
	case !v.namesBackend():
		v.note(credentialsCheck, "", Skipped, "neither a config nor --cloud names a backend")
		return false
	case v.failed(settingsCheck) && !v.backendIsCertain():
		v.note(credentialsCheck, "", Skipped, "the settings file may name another backend")
		return false
	case v.env == nil || !v.usable[v.env.Cloud]:
		v.note(credentialsCheck, "", Skipped, "the backend's plugin cannot start")
		return false
	}
	options := v.options
	options.AnyOwner = true // checkBucket reports that.
	options.Need = environment.NeedAccount
	if v.wantsStored() {
		options.Prefix = ""
	}
	env, err := environment.Open(ctx, options)
	if err != nil {
		v.fail(credentialsCheck, "", err, "check the backend's login and settings; --cloud local needs no account")
		return false
	}
	v.setEnvironment(env)
	who := env.Describe()
	v.note(credentialsCheck, "", OK, fmt.Sprintf("%s on backend %s, account %s, region %s", who.Principal, who.Cloud, who.Account, who.Region))
	return true
}

func (v *examination) checkStoredConfig(ctx context.Context) {
	options := v.options
	options.Need = environment.NeedConfig
	env, err := environment.Open(ctx, options)
	if err != nil {
		v.fail(configCheck, "", err, "check --prefix and --cloud, or give --config FILE")
		v.note(bucketCheck, "", Skipped, "the stored config could not be used")
		return
	}
	v.setEnvironment(env)
	v.note(configCheck, "", OK, "the stored config describes the environment "+env.Prefix)
	v.include(configCheck, "", env.Diagnostics, "")
	v.checkPlugins(ctx)
	v.checkBucket(ctx)
}

func (v *examination) checkBucket(ctx context.Context) {
	const fix = "check that you may list and read the bucket"
	name := v.env.Identity.Bucket
	_, err := v.env.Ledger.Config(ctx)
	if errors.Is(err, sdk.ErrNotFound) && v.options.Units != nil && v.env.Ledger.InUse(ctx) {
		err = nil // Units store no config.
	}
	if errors.Is(err, sdk.ErrNotFound) {
		v.note(bucketCheck, "", OK, name+" holds no environment yet")
		return
	}
	if err == nil {
		err = v.readRecords(ctx)
	}
	if err != nil {
		v.fail(bucketCheck, "", err, fix)
		return
	}
	v.checkJobs(ctx)
	switch holder, err := v.env.Ledger.Holder(ctx); {
	case err != nil:
		v.fail(bucketCheck, "", err, fix+"; `terrace unlock` removes a damaged lease")
	case holder != nil:
		v.checks = append(v.checks, Check{Name: bucketCheck, Status: Warning, Detail: fmt.Sprintf("the lease of %s is held by %s", name, holder),
			Fix: "wait for that run; if it has ended, `terrace unlock` frees the lease"})
	default:
		v.note(bucketCheck, "", OK, name+" can be read, and nobody holds its lease")
	}
}

func (v *examination) readRecords(ctx context.Context) error {
	if err := v.env.Ownership.Check(ctx); err != nil {
		return err
	}
	records, err := v.env.Records(ctx, nil)
	if err != nil {
		return err
	}
	return v.env.Tools.KeepWriters(ctx, records)
}

// checkJobs finds what the cloud jobs of an environment that is in use still lack. A team that
// has applied its steps from its own machines has no identity for jobs, and a run would make one.
func (v *examination) checkJobs(ctx context.Context) {
	if v.runsHere || !v.env.Description.Can(sdk.CanRunJobs) {
		return
	}
	var missing []string
	setup := sdk.Setup{DryRun: true, Report: func(operation sdk.Operation) {
		if operation.Verb == sdk.VerbCreate {
			missing = append(missing, operation.Kind+" "+operation.Name)
		}
	}}
	const orLocal = "; if steps have run on your own machines so far, keep to that with --pipeline-type local"
	err := v.env.Backend.(sdk.Jobs).PrepareJobs(ctx, setup)
	switch {
	case err != nil:
		v.fail(jobsCheck, "", err, "use credentials that may read what the jobs need"+orLocal)
	case len(missing) > 0:
		v.fail(jobsCheck, "", errors.New("cloud jobs lack the "+strings.Join(missing, ", the ")),
			"the next run in jobs creates that, and then applies as a new identity"+orLocal)
	default:
		v.note(jobsCheck, "", OK, "cloud jobs have what they need")
	}
}
