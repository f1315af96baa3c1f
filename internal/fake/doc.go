// Package fake is a scripted Spanner server for protocol tests.
//
// Left alone it answers as Cloud Spanner does: sessions of both kinds (which
// expire), inline begin, precommit tokens, commit timestamps, the last flag,
// DDL operations, the dialect query and SELECT 1. It runs no SQL and checks no
// rules; spandreltest's proxy does both. A test gives it results by SQL text:
//
//	s := fake.New(t)
//	s.Result("SELECT id FROM t", fake.Rows([]string{"id INT64"}, []any{1}, []any{2}))
//	s.Result("DELETE FROM t WHERE true", fake.Count(2))
//
// and scripts what is unusual, by method:
//
//	s.Next("Commit", fake.Steps(fake.Apply, fake.Fail(fake.ErrReset))) // the reply is lost
//	s.Next("ExecuteStreamingSql", fake.Reply(first, fake.Raw([]byte{0xff})))
//	s.Handle("CreateSession", fake.Steps(fake.Wait(release), fake.Default))
//
// Afterwards [Server.Calls] and [Requests] tell what the client sent.
//
// With [InMemory] the server opens no socket, so it works inside a
// testing/synctest bubble; the client then dials with [Server.DialOptions].
package fake
