// Package rpc makes one call to Spanner: it adds the headers, classifies the
// failure, and decides whether and when to try again.
//
// A [Router] supplies the channel and session of each attempt. [Client.Invoke]
// runs a unary call to its end. A stream drives a [Call] itself, because only
// it knows where to resume.
package rpc
