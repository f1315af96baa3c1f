// Package channel keeps a connector's gRPC connections and shares out their
// streams.
//
// A [Channel] carries at most [Streams] calls at once. gRPC would queue further
// calls unseen and without limit, so the [Pool] counts them itself: [Pool.Enter]
// takes a slot, waiting in order of arrival when there is none, and
// [Channel.Leave] gives it back. While nobody waits, both are a few atomic
// operations.
//
// Each channel has two goroutines. One keeps it connected. The other sleeps
// while the channel is unused, and otherwise checks that the server still
// answers. A channel keeps its identity when it is redialled, so sessions and
// transactions can point at it.
package channel
