package sdk

import (
	"context"
	"io"
	"slices"
	"time"
)

// Backend is a cloud, or anything else that can hold an environment.
type Backend interface {
	// Describe needs no credentials and no network.
	Describe(ctx context.Context) (BackendDescription, error)
	// Open checks the settings, returning [Problems] for mistakes. It creates
	// nothing, and works when the bucket does not exist yet.
	Open(ctx context.Context, config BackendConfig) (Environment, error)
}

// BackendDescription is everything in which clouds differ for the host.
type BackendDescription struct {
	// Flags are the settings that the command line and the environment can give.
	Flags []Flag
	// StateBackend is the type of OpenTofu's backend block, such as "s3".
	StateBackend string
	// ModuleSuffix picks a module's agent_input_SUFFIX.yaml and values-SUFFIX.yaml.
	ModuleSuffix string
	// StepDefaults are the values, written with tags, of step keys that the
	// config leaves out, by path: "vpc.id", "kubernetes_cluster_name".
	StepDefaults map[string]string

	Capabilities []Capability
	// JobPlatform is the OS/ARCH on which jobs run, such as "linux/amd64".
	JobPlatform string
	// EncryptionModule is the type of module whose outputs an [Encrypter] takes.
	EncryptionModule string
	// RegistryProxy is zero for a cloud that has none.
	RegistryProxy RegistryProxy
	// SignIn is zero for a backend without roles.
	SignIn SignIn
	// FailureHints maps a phrase in the error of an apply to what the user should know about it.
	FailureHints map[string]string
}

// SignIn names the settings and the environment variables that say who acts.
// All but RoleSetting serve [Roles].
type SignIn struct {
	// RoleSetting is the setting that an Environment's role becomes, such as "role_arn".
	RoleSetting string
	// RegionSetting is the setting that takes a [RoleRequest]'s region.
	RegionSetting string
	// AccountVariable is where a role's [Credentials] name their account.
	AccountVariable string
	// RegionVariables each tell OpenTofu the region.
	RegionVariables []string
	// CredentialVariables and SecretVariables hold or choose the caller's own
	// credentials, and are kept from a unit that runs under a role. The values
	// of SecretVariables are masked too.
	CredentialVariables []string
	SecretVariables     []string
}

// RegistryProxy is the module that sets up pull-through caches of OCI registries.
type RegistryProxy struct {
	// Module is its source as a config writes it, such as "aws/ecr-proxy".
	Module string
	// Outputs names, by a registry's host, the output that holds the HOST/PATH of its cache.
	Outputs map[string]string
}

// Can says whether the backend has a capability.
func (d BackendDescription) Can(capability Capability) bool {
	return slices.Contains(d.Capabilities, capability)
}

// Flag is a text setting of a backend. It arrives in [BackendConfig.Settings]
// under its name, with _ for each -.
type Flag struct {
	// Name is given as --NAME, or as the variable NAME in capitals with _ for -.
	Name  string
	Usage string
	// Secret masks the value, and keeps it out of the commands that terrace suggests.
	Secret bool
}

// BackendConfig names one environment.
type BackendConfig struct {
	// Prefix is empty when only the account's parameters will be used.
	Prefix   string
	Settings Settings
	// Home is terrace's own folder on this machine.
	Home string
}

// Environment is one prefix in one account.
type Environment interface {
	Identity(ctx context.Context) (Identity, error)
	// Prepare creates whatever is missing of the bucket and of what OpenTofu
	// needs to keep state. Until then the bucket reads as empty.
	Prepare(ctx context.Context, setup Setup) error
	// State says how OpenTofu reaches the state of a step, named PREFIX-STEP.
	// It creates nothing.
	State(ctx context.Context, step string) (StateAccess, error)

	Bucket
	Parameters
}

// Identity is where an environment lives and who is acting on it.
type Identity struct {
	// Account is the account, project or compartment.
	Account string
	Region  string
	// Principal is the caller as the backend verified it.
	Principal string
	// Bucket names the bucket for people, such as a URL or a path.
	Bucket string
	// Facts are further values for .agent tags, such as "organizationId",
	// "providerDomain" and "vaultId".
	Facts map[string]string
	// Withheld says, by fact, why it cannot be read and what to do. Only a tag
	// that asks for such a fact fails. The host asks again after creating the bucket.
	Withheld map[string]string
	// BucketMissing makes the host pause before Prepare, since wrong credentials
	// look just like a new environment.
	BucketMissing bool
}

// StateAccess is what OpenTofu needs for one step.
type StateAccess struct {
	// Config holds the backend block's arguments. It is published as
	// backend.conf, so secrets belong in Env.
	Config map[string]string
	// Env is added to OpenTofu's environment.
	Env map[string]string
	// SecretEnv is added too, and its values are masked.
	SecretEnv map[string]string
	// Inherit names the variables in which OpenTofu may find its credentials,
	// such as AWS_*. A unit's OpenTofu inherits no others.
	Inherit []string
	// Key is the object in the bucket that holds the state.
	Key string
}

// Bucket is an object store with conditional writes. Keys are UTF-8 paths of
// at most 1024 bytes, with no empty, "." or ".." segment; no key is a folder
// of another. A write is visible to every later read, whole or not at all.
type Bucket interface {
	// Get returns [ErrNotFound] for a missing key. The caller closes the reader.
	Get(ctx context.Context, key string) (io.ReadCloser, Object, error)
	// Stat returns [ErrNotFound] for a missing key.
	Stat(ctx context.Context, key string) (Object, error)
	// Put returns [ErrConflict] when the condition does not hold. Of racing
	// writes with one condition, one wins. Not repeated if it has a condition.
	Put(ctx context.Context, key string, content io.Reader, when Condition) (Object, error)
	// Delete returns [ErrConflict] when the condition does not hold. Without
	// one, a missing key is no error. Not repeated if it has a condition.
	Delete(ctx context.Context, key string, when Condition) error
	// List returns objects whose keys start with prefix, in byte order. Pass
	// a page's Next to continue, or "" to begin.
	List(ctx context.Context, prefix, cursor string) (Page, error)
}

// Object describes a stored object.
type Object struct {
	Key string
	// Version is opaque, and differs whenever the content does.
	Version  string
	Size     int64
	Modified time.Time
}

// Condition guards a write. The zero value always holds.
type Condition struct {
	// Absent holds if the key does not exist.
	Absent bool
	// Version holds if the key exists at this version.
	Version string
}

// Page is a part of a listing. It may be empty and still have a Next.
type Page struct {
	Objects []Object
	// Next is empty on the last page.
	Next string
}

// Parameters is the account's store of named secrets, which its environments
// share. A backend maps names to what its service allows, and returns
// [Problems] for a name or value that it cannot hold.
type Parameters interface {
	// Parameter returns [ErrNotFound] for a missing name.
	Parameter(ctx context.Context, name string) (Parameter, error)
	// SetParameter creates or replaces a parameter, encrypted where the service can.
	SetParameter(ctx context.Context, name, value string) error
	// DeleteParameter takes a missing name as no error.
	DeleteParameter(ctx context.Context, name string) error
	// ParameterNames lists what SetParameter made, sorted.
	ParameterNames(ctx context.Context) ([]string, error)
}

// Parameter is a stored value.
type Parameter struct {
	Value string
	// Indexable lets a tag's index split the value at its commas.
	Indexable bool
}
