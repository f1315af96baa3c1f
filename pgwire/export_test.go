package pgwire

import "time"

// A loaded machine must not cost a test its last message.
func init() { farewellTime = 30 * time.Second }

const WatchDelay = watchDelay
