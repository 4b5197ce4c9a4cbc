// Package budget tells a cloud client how much a request matters, so that the
// least important work yields first when the account's API budget runs low.
package budget

import "context"

// Priority ranks a request.
type Priority int

const (
	// Background is for sweeps, the guard and inventories. It yields first.
	Background Priority = iota - 1
	// Normal is for observing groups and creating machines.
	Normal
	// Urgent is for deletions and their cleanup. It yields last.
	Urgent
)

type key struct{}

// With marks every request made under the returned context.
func With(ctx context.Context, p Priority) context.Context {
	return context.WithValue(ctx, key{}, p)
}

// Of returns the priority of ctx, which is Normal unless set.
func Of(ctx context.Context) Priority {
	p, _ := ctx.Value(key{}).(Priority)
	return p
}
