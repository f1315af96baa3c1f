package dsn

import (
	"strings"
	"testing"
	"time"
)

func clearEnvironment(t testing.TB) {
	for _, name := range []string{
		"SPANNER_EMULATOR_HOST", "SPANNER_OPTIMIZER_VERSION", "SPANNER_OPTIMIZER_STATISTICS_PACKAGE",
		"SPANNER_DEFAULT_STATEMENT_CACHE_SIZE", "GOOGLE_CLOUD_SPANNER_MULTIPLEXED_SESSIONS",
	} {
		t.Setenv(name, "")
	}
}

func TestResolveFillsEveryDefault(t *testing.T) {
	clearEnvironment(t)
	want := at(Config{
		MinSessions: new(100), MaxSessions: 400, AcquireTimeout: 30 * time.Second,
		NumChannels: 4, InitialChannels: 4, MinChannels: 2, MaxChannels: 10,
		MaxRPCsPerChannel: 25, MinRPCsPerChannel: 15, ChannelScaleDownInterval: 3 * time.Minute,
		InactiveTransactionTimeout: 10 * time.Minute, ConnectTimeout: 30 * time.Second, RetryTimeout: time.Minute,
		StatementCacheSize: 1000, DDLAsyncWaitTimeout: 10 * time.Second,
		ClientEncoding: "UTF8", ClientMinMessages: "notice", TimeZone: "UTC",
	})
	if got, err := at(Config{}).Resolve(); err != nil || !equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestResolve(t *testing.T) {
	for _, tt := range []struct{ name, params, env, want, err string }{
		{name: "the minimum follows a low maximum", params: "max_sessions=5", want: "min_sessions=5"},
		{name: "the maximum follows a high minimum", params: "min_sessions=500", want: "max_sessions=500"},
		{name: "regular sessions get enough channels", params: "multiplexed_sessions=false;max_sessions=901", want: "num_channels=10"},
		{name: "also when the environment picks them", params: "max_sessions=900", env: "GOOGLE_CLOUD_SPANNER_MULTIPLEXED_SESSIONS=False", want: "num_channels=9 multiplexed_sessions="},
		{name: "a multiplexed session needs no more", params: "max_sessions=900", want: "num_channels=4"},
		{name: "dynamic bounds follow a low maximum", params: "dynamic_channels=true;max_channels=1;max_rpcs_per_channel=10", want: "num_channels=0 initial_channels=1 min_channels=1 min_rpcs_per_channel=6"},
		{name: "dynamic bounds follow a high minimum", params: "dynamic_channels=true;min_channels=12", want: "initial_channels=12 max_channels=12"},
		{name: "default emulator", params: "auto_config_emulator=true", want: "endpoint=localhost:9010 use_plain_text=true"},
		{name: "the emulator gets no credentials", params: "credentials=f", env: "SPANNER_EMULATOR_HOST= http://e:1/\n", want: "endpoint=e:1 use_plain_text=true credentials="},
		{name: "the DSN's endpoint wins", params: "endpoint=h:2", env: "SPANNER_EMULATOR_HOST=e:1", want: "endpoint=h:2 use_plain_text=true"},
		{name: "no plain text to Google", params: "endpoint=spanner.googleapis.com", env: "SPANNER_EMULATOR_HOST=e:1", err: "unset the variable"},
		{name: "nor by default", params: "use_plain_text=true", err: "needs an endpoint"},
		{name: "optimizer from the environment", env: "SPANNER_OPTIMIZER_STATISTICS_PACKAGE=s", want: "optimizer_statistics_package=s"},
		{name: "the DSN's optimizer wins", params: "optimizer_version=7", env: "SPANNER_OPTIMIZER_VERSION=6", want: "optimizer_version=7"},
		{name: "a cache of no size is off", env: "SPANNER_DEFAULT_STATEMENT_CACHE_SIZE=0", want: "disable_statement_cache=true"},
		{name: "a bad variable is named", env: "SPANNER_DEFAULT_STATEMENT_CACHE_SIZE=big", err: "SPANNER_DEFAULT_STATEMENT_CACHE_SIZE"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			clearEnvironment(t)
			if name, value, ok := strings.Cut(tt.env, "="); ok {
				t.Setenv(name, value)
			}
			c, err := mustParse(t, path+";"+tt.params).Resolve()
			if tt.err != "" {
				wantError(t, err, tt.err)
				return
			}
			if again, errAgain := c.Resolve(); err != nil || errAgain != nil || !equal(again, c) {
				t.Fatalf("first %v, %v; then %v, %v", c, err, again, errAgain)
			}
			for pair := range strings.FieldsSeq(tt.want) {
				key, want, _ := strings.Cut(pair, "=")
				if got := byKey[fold(key)].get(&c); got != want {
					t.Errorf("%s = %q, want %q", key, got, want)
				}
			}
		})
	}
}

func TestPaths(t *testing.T) {
	for _, tt := range []struct{ dsn, instance, database string }{
		{path, "projects/p/instances/i", path},
		{"projects/p/instances/i", "projects/p/instances/i", ""},
		{"h/databases/d;type=omni", "projects/default/instances/default", "projects/default/instances/default/databases/d"},
	} {
		if c := mustParse(t, tt.dsn); c.InstancePath() != tt.instance || c.DatabasePath() != tt.database {
			t.Errorf("%s: got %q and %q", tt.dsn, c.InstancePath(), c.DatabasePath())
		}
	}
}

func TestValidateHoldsLiteralsToTheSameRules(t *testing.T) {
	for key, c := range map[string]Config{
		"min_sessions":        {MinSessions: new(-1)},
		"acquire_timeout":     {AcquireTimeout: -time.Second},
		"dialect":             {Dialect: 9},
		"rpc_priority":        {Priority: 9},
		"transaction_tag":     {TransactionTag: "a\nb"},
		"session_labels":      {SessionLabels: map[string]string{"a": "b,c=d"}},
		"read_only_staleness": {Staleness: Staleness{Bound: MaxStaleness, Age: -1}},
	} {
		wantError(t, at(c).Validate(), key)
	}
}
