package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"

	"github.com/spindle-yarn/spindle/internal/conf"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/internal/token"
)

// identity is who a session logs in as where it has no token.
type identity struct {
	user   string
	levels sasl.Levels
}

// target is the server that a login is for.
type target struct {
	protocol, addr string
	namespace      conf.Namespace // of a NameNode
}

// User returns the short name of the session's user.
func (s *Session) User() string { return s.identity.user }

// findIdentity runs once the configuration, manifest and credentials are known.
func (s *Session) findIdentity(name string) error {
	protection, err := s.config.Get("hadoop.rpc.protection")
	if err != nil {
		return err
	}
	if s.identity.levels, err = sasl.ParseLevels(protection); err != nil {
		return fmt.Errorf("configuration key hadoop.rpc.protection: %w", err)
	}
	name = cmp.Or(name, s.manifest.User, s.host.Getenv("HADOOP_USER_NAME"))
	if name == "" && s.member == "" { // a container may run under the NodeManager's account
		if account, err := user.Current(); err == nil {
			name = account.Username
		}
	}
	if s.identity.user = cmp.Or(name, s.host.Getenv("USER")); s.identity.user == "" {
		return errors.New("cannot tell which user this is; set HADOOP_USER_NAME")
	}
	return nil
}

// login chooses the credentials for a new connection. It is asked at every
// dial, so that a token which has rolled over is never used again.
func (s *Session) login(_ context.Context, t target) (rpc.Login, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	login := rpc.Login{Levels: s.identity.levels}
	switch t.protocol {
	case rpc.MasterProtocol:
		tokens := s.credentials.OfKind(token.KindMaster)
		if len(tokens) == 0 {
			return rpc.Login{}, errors.New("this process has no ApplicationMaster token; only the master that YARN started, or App.MasterSession of an unmanaged application, may call the scheduler")
		}
		login.Token = &tokens[0]
	case rpc.NodeProtocol:
		nodeToken, ok := s.nodeTokens[t.addr]
		if !ok {
			return rpc.Login{}, fmt.Errorf("no token for the node %s; the ResourceManager sends one with the first container that it grants there", t.addr)
		}
		login.Token = &nodeToken
	default:
		login.User = s.identity.user
	}
	return login, nil
}
