package channel

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/option"
	"google.golang.org/api/option/internaloption"
	transport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/spandrel/spandrel/dsn"
	"github.com/spandrel/spandrel/errmap"
)

// maxRedialPause is short so that traffic resumes promptly after an outage.
const maxRedialPause = time.Second

// A dialer opens connections that are all alike.
type dialer struct {
	options []option.ClientOption
	// anonymous is for emulators and Omni, which get no Google credentials.
	anonymous bool
	// needsToken is false too when the options turn tokens off.
	needsToken bool
	tokens     *tokens // set by authenticate
}

func newDialer(cfg dsn.Config, extra []option.ClientOption) (*dialer, error) {
	given, err := internaloption.NewUnsafeResolver(extra...)
	if err != nil {
		return nil, errmap.New(errmap.ErrInvalid, "client options: %w", err)
	}
	if given.ResolvedGRPCConnIsCustom() {
		return nil, errmap.New(errmap.ErrInvalid, "option.WithGRPCConn cannot be used, because the driver dials its own channels: use option.WithGRPCDialOption")
	}
	d := &dialer{anonymous: cfg.UsePlainText || cfg.Omni}
	d.needsToken = !d.anonymous && !given.ResolvedWithoutAuthentication() && !given.ResolvedWithAPIKeyIsCustom()
	d.options = []option.ClientOption{
		internaloption.WithDefaultEndpointTemplate("spanner.UNIVERSE_DOMAIN:443"),
		internaloption.WithDefaultMTLSEndpoint("spanner.mtls.googleapis.com:443"),
		internaloption.WithDefaultUniverseDomain("googleapis.com"),
		internaloption.WithDefaultAudience("https://spanner.googleapis.com/"),
		internaloption.WithDefaultScopes(
			"https://www.googleapis.com/auth/cloud-platform",
			"https://www.googleapis.com/auth/spanner.data",
			"https://www.googleapis.com/auth/spanner.admin"),
		internaloption.EnableJwtWithScope(),
		internaloption.EnableNewAuthLibrary(),
		// The shared credential is added beside the one that it was made from.
		internaloption.SkipDialSettingsValidation(),
		option.WithTelemetryDisabled(),
		option.WithUserAgent("spandrel"),
	}
	if cfg.Endpoint != "" {
		d.options = append(d.options, option.WithEndpoint(target(cfg.Endpoint)))
	}
	dialOptions, err := grpcOptions(cfg)
	if err != nil {
		return nil, err
	}
	for _, o := range dialOptions {
		d.options = append(d.options, option.WithGRPCDialOption(o))
	}
	d.options = append(d.options, extra...)
	if d.anonymous {
		d.options = append(d.options, option.WithoutAuthentication(), option.WithAPIKey(""))
	}
	return d, nil
}

// target leaves the name to be resolved at each dial, so that a redial finds a
// server that has moved.
func target(endpoint string) string {
	if strings.Contains(endpoint, "://") {
		return endpoint
	}
	if strings.HasPrefix(endpoint, "unix:/") {
		return strings.Replace(endpoint, ":", "://", 1)
	}
	if !strings.Contains(endpoint[strings.LastIndexByte(endpoint, ']')+1:], ":") {
		endpoint += ":443"
	}
	return "passthrough:///" + endpoint
}

func grpcOptions(cfg dsn.Config) ([]grpc.DialOption, error) {
	options := []grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32), grpc.MaxCallSendMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(4 << 20),
		grpc.WithStaticConnWindowSize(16 << 20),
		// Only the driver knows what is safe to send again.
		grpc.WithDisableRetry(),
		grpc.WithDisableServiceConfig(),
		grpc.WithIdleTimeout(0),
		// Spanner hangs up on a client that pings more often.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 2 * time.Minute, Timeout: probeTimeout}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: maxRedialPause},
			MinConnectTimeout: cfg.ConnectTimeout,
		}),
	}
	if cfg.Authority != "" {
		options = append(options, grpc.WithAuthority(cfg.Authority))
	}
	if !cfg.UsePlainText && (cfg.Omni || cfg.CACertFile != "" || cfg.ClientCertFile != "") {
		config, err := tlsConfig(cfg)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	}
	return options, nil
}

func tlsConfig(cfg dsn.Config) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if cfg.CACertFile != "" {
		pem, err := readSecret("ca_cert_file", cfg.CACertFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errmap.New(errmap.ErrUnauthenticated, "ca_cert_file holds no PEM certificate")
		}
	}
	if cfg.ClientCertFile != "" {
		cert, err := readSecret("client_cert_file", cfg.ClientCertFile)
		if err != nil {
			return nil, err
		}
		key, err := readSecret("client_cert_key", cfg.ClientCertKey)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, errmap.New(errmap.ErrUnauthenticated, "client_cert_file and client_cert_key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// readSecret keeps the path out of its error, because people paste the secret
// itself where its path belongs.
func readSecret(key, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, errmap.New(errmap.ErrUnauthenticated, "cannot read the file named by %s: %w", key, failed.Err)
	}
	return []byte(strings.TrimPrefix(string(data), "\ufeff")), err
}

// dial does no I/O: the connection is made in the background.
func (d *dialer) dial(ctx context.Context) (*grpc.ClientConn, error) {
	if d.anonymous {
		// Omni's TLS is among the options, and overrides this.
		return transport.DialInsecure(ctx, d.options...)
	}
	return transport.Dial(ctx, d.options...)
}

func (d *dialer) with(options ...option.ClientOption) []option.ClientOption {
	return slices.Concat(d.options, options)
}
