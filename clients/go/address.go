// The address of a fleet's store, and how to connect to one of its nodes.

package keyheat

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	storeTimeout = 2 * time.Second
	clientName   = "keyheat-fleet"
)

type node struct {
	host, port    string
	announcedHost string
}

func (n node) String() string { return net.JoinHostPort(n.host, n.port) }

type address struct {
	seed           node
	user, password string
	database       int
	tls            *tls.Config // Nil for plain text.
	fleet          string
	// The nodes that any of a member's goroutines last heard of, for one that has not reached the seed in time.
	nodes atomic.Pointer[[]node]
}

var fleetName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// errBadURL does not quote the URL, since that may hold a password.
var errBadURL = errors.New("keyheat: the store's address must look like redis://[USER[:PASSWORD]@]HOST[:PORT][/DB], " +
	"or rediss:// for TLS; percent-encode special characters in a password")

func parseAddress(options Options) (*address, error) {
	parts, err := url.Parse(strings.TrimSpace(options.URL))
	if err != nil || parts.Hostname() == "" {
		return nil, errBadURL
	}
	database, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(parts.Path, "/"), "0"), 10, 31)
	if err != nil {
		return nil, errBadURL
	}
	password, _ := parts.User.Password()
	parsed := &address{
		seed:     node{host: parts.Hostname(), port: cmp.Or(parts.Port(), "6379")},
		user:     parts.User.Username(),
		password: cmp.Or(password, os.Getenv("KEYHEAT_FLEET_PASSWORD")),
		database: int(database),
		fleet:    cmp.Or(options.Fleet, "default"),
	}
	switch parts.Scheme {
	case "redis", "valkey":
	case "rediss", "valkeys":
		parsed.tls = cmp.Or(options.TLSConfig, &tls.Config{})
	default:
		return nil, errBadURL
	}
	if !fleetName.MatchString(parsed.fleet) {
		return nil, errors.New("keyheat: a fleet's name must be 1 to 64 letters, digits, dots, dashes and underscores")
	}
	return parsed, nil
}

func (a *address) dial(to node) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: storeTimeout}
	if a.tls == nil {
		return dialer.Dial("tcp", to.String())
	}
	// A cluster names its nodes by address, so a node's certificate may have any of these.
	for _, name := range slices.Compact([]string{cmp.Or(to.announcedHost, a.seed.host), a.seed.host, to.host}) {
		config := a.tls.Clone()
		config.ServerName = cmp.Or(config.ServerName, name)
		conn, err = tls.DialWithDialer(dialer, "tcp", to.String(), config)
		if !errors.As(err, new(*tls.CertificateVerificationError)) {
			break
		}
	}
	return conn, err
}

// connect returns a client with one connection. It is dialled here because go-redis would retry and log each
// failure, and would replace a broken subscription without saying that events were lost.
func (a *address) connect(to node) (*link, error) {
	conn, err := a.dial(to)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", to, err)
	}
	var isUsed atomic.Bool
	return &link{conn: conn, Client: redis.NewClient(&redis.Options{
		Addr: to.String(),
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			if isUsed.Swap(true) {
				// Closed, so that the next command fails.
				closed, _ := net.Pipe()
				return closed, closed.Close()
			}
			return conn, nil
		},
		OnConnect: func(ctx context.Context, conn *redis.Conn) error {
			conn.ClientSetName(ctx, clientName) // Some hosted servers refuse it, which does no harm.
			return nil
		},
		Username:        a.user,
		Password:        a.password,
		DB:              a.database,
		Protocol:        2,
		DisableIdentity: true,
		PoolSize:        1,
		MaxRetries:      -1,
		ConnMaxIdleTime: -1,
		ReadTimeout:     storeTimeout,
		WriteTimeout:    storeTimeout,
	})}, nil
}

type link struct {
	*redis.Client
	conn       net.Conn
	scriptHash string // Empty until the script is loaded.
}

func (l *link) close() {
	_ = l.Close()
	_ = l.conn.Close()
}
