package sdk

import "context"

// Commenter is a [Notifier] for a forge, which keeps a command's report in a
// comment on a pull request. It has no settings: its token and the forge's
// address come from the variables in [Plugin.Env].
type Commenter interface {
	Notifier
	// CommentLimit is the most bytes of Markdown that Comment takes.
	CommentLimit(ctx context.Context) (int, error)
	// Comment replaces the text of its own earlier comment with the same Key, or
	// else adds one. It returns false if there is no pull request to comment on.
	// It is also repeated after [RetryLater].
	Comment(ctx context.Context, comment Comment) (posted bool, err error)
}

// Comment is a report for a pull request.
type Comment struct {
	// Repository and PullRequest are zero where the CI's variables should say.
	Repository  string
	PullRequest int
	// Key tells the comments on one pull request apart. It is up to 64 letters and digits.
	Key string
	// Markdown is in GitHub's dialect, masked, escaped and cut to the limit.
	Markdown string
}

// CommentReader is a [Commenter] that can read its comments back. Without it, a
// pipeline's merge cannot approve anything that destroys or replaces a resource.
type CommentReader interface {
	Commenter
	// Merged finds the pull request that brought a commit to a branch. It is also repeated after [RetryLater].
	Merged(ctx context.Context, query MergedQuery) (Merged, error)
}

// MergedQuery names a commit, and the comment to read.
type MergedQuery struct {
	// Repository is empty where the CI's variables should say.
	Repository     string
	Commit, Branch string
	Key            string
}

// Merged is a pull request that was merged. It is zero for a commit that was pushed directly.
type Merged struct {
	PullRequest int
	// Head is its last commit.
	Head string
	// Markdown starts with that of the plugin's own comment with the key, and is empty if there is none.
	Markdown string
}
