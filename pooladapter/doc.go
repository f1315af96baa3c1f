// Package pooladapter turns a dsn.Config into leases: the right to use one
// Spanner session on one gRPC channel. Programs do not use it directly, apart
// from reading [Stats] and [SessionInfo]; they set it up through the DSN.
//
// Normally every [Lease] shares one multiplexed session, and taking a lease
// allocates nothing and takes no global lock. What can run out then is gRPC
// streams, of which each call holds one between [Lease.Enter] and [Lease.Leave].
//
// A regular session runs one transaction at a time, so those come from a pool
// with a minimum, a maximum and a queue. It is used when the DSN or the
// environment asks for it, and when a server turns out not to multiplex.
//
// Two goroutines do the upkeep. One replaces old sessions and keeps idle ones
// alive. The other watches the leases, and reports or reclaims those that their
// owner has forgotten.
package pooladapter
