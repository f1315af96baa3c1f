package pgwire

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/spandrel/spandrel/pgwire/internal/pgerr"
)

const (
	mechanism, boundMechanism = "SCRAM-SHA-256", "SCRAM-SHA-256-PLUS"
	scramIterations           = 4096
)

// A verifier checks the server's one password.
type verifier struct {
	server *scram.Server
	// binding ties a login to the server's certificate. It is unset unless
	// there is exactly one.
	binding scram.ChannelBinding
}

func newVerifier(password string, config *tls.Config) (*verifier, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// PostgreSQL's clients use a password as it is if SASLprep refuses it.
		client, _ = scram.SHA256.NewClientUnprepped("", password, "") // It cannot fail.
	}
	credentials, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: rand.Text(), Iters: scramIterations})
	if err != nil {
		return nil, fmt.Errorf("pgwire: hashing the password: %w", err)
	}
	v := new(verifier)
	if v.server, err = scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil }); err != nil {
		return nil, fmt.Errorf("pgwire: %w", err)
	}
	if config != nil && len(config.Certificates) == 1 && config.GetCertificate == nil && config.GetConfigForClient == nil && config.Certificates[0].Leaf != nil {
		// A certificate with no hash of its own, as with Ed25519, gives no binding.
		v.binding, _ = scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{config.Certificates[0].Leaf}})
	}
	return v, nil
}

func (s *session) authenticate() error {
	v := s.server.verifier
	offer, conversation := []string{mechanism}, v.server.NewConversation()
	canBind := s.encrypted() && v.binding.IsSupported()
	if canBind {
		offer, conversation = []string{boundMechanism, mechanism}, v.server.NewConversationWithChannelBinding(v.binding)
	}
	var first pgproto3.SASLInitialResponse
	if err := s.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: offer}, &first); err != nil {
		return err
	}
	if canBind && first.AuthMechanism == boundMechanism {
		conversation = v.server.NewConversationWithChannelBindingRequired(v.binding)
	} else if first.AuthMechanism != mechanism {
		return s.link.breach("client selected an invalid SASL authentication mechanism")
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil {
		return s.link.breach("SCRAM failed: %v", err)
	}
	var proof pgproto3.SASLResponse
	if err := s.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &proof); err != nil {
		return err
	}
	signature, err := conversation.Step(string(proof.Data))
	if err != nil || !conversation.Valid() {
		return pgerr.New(pgerr.BadPassword, "password authentication failed for user %s", pgerr.Quote(s.user))
	}
	s.link.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return nil
}

// ask sends one step of the exchange, and reads the client's answer.
func (s *session) ask(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	s.link.send(question)
	if err := s.link.flush(); err != nil {
		return err
	}
	kind, body, err := s.link.read()
	if err == nil && (kind != 'p' || answer.Decode(body) != nil) {
		return s.link.breach("expected a SASL response")
	}
	return err
}
