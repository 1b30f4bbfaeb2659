// The Go library, driven by lines of standard input. tests/conformance/drivers.py has the commands.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"keyheat"
)

var (
	ctx    = context.Background()
	fleets = map[string]*keyheat.Fleet{}
	ticket keyheat.Ticket
)

func number(word string) int {
	value, _ := strconv.Atoi(word)
	return value
}

func milliseconds(word string) time.Duration { return time.Duration(number(word)) * time.Millisecond }

func flag(value bool) string { return map[bool]string{false: "0", true: "1"}[value] }

func text(value string, err error) (string, error) {
	if errors.Is(err, redis.Nil) {
		return "-", nil
	}
	return value, err
}

func open(words []string) (err error) {
	options := keyheat.Options{
		URL: words[2], Fleet: words[3], Lifetime: milliseconds(words[4]), LifetimeInDoubt: milliseconds(words[5]),
		MaxEntries: number(words[6]), MaxBytes: number(words[7]),
	}
	if authority, err := os.ReadFile(words[8]); err == nil {
		options.TLSConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		options.TLSConfig.RootCAs.AppendCertsFromPEM(authority)
	}
	fleets[words[1]], err = keyheat.New(options)
	return err
}

func crowd(fleet *keyheat.Fleet, key string, callers int, loadTime time.Duration) string {
	var loads, served atomic.Int32
	var group sync.WaitGroup
	for range callers {
		group.Add(1)
		go func() {
			defer group.Done()
			value, _ := fleet.GetOrLoad(ctx, key, func(context.Context) (string, error) {
				loads.Add(1)
				time.Sleep(loadTime)
				return "crowd", nil
			})
			if value == "crowd" {
				served.Add(1)
			}
		}()
	}
	group.Wait()
	return fmt.Sprint(loads.Load(), served.Load())
}

func run(words []string) (string, error) {
	fleet := fleets[words[1]]
	switch words[0] {
	case "open":
		return "", open(words)
	case "close":
		return "", fleet.Close()
	case "status":
		now := fleet.Status()
		return fmt.Sprintf("%s %s %d %d %d %d %d %s", flag(now.Joined), flag(now.InDoubt), now.HotKeys, now.Entries,
			now.Bytes, now.Hits, now.DroppedReports, now.Trouble), nil
	case "read":
		return text(fleet.GetOrLoad(ctx, words[2], func(context.Context) (string, error) {
			return words[3], map[string]error{"-": redis.Nil, "!": errors.New("the loader failed")}[words[3]]
		}))
	case "crowd":
		return crowd(fleet, words[2], number(words[3]), milliseconds(words[4])), nil
	case "get":
		found := fleet.Get(words[2])
		if ticket = found.Ticket; !found.Hit {
			return "miss", nil
		}
		return map[bool]string{false: "-", true: found.Value}[found.Exists], nil
	case "set":
		if words[3] == "-" {
			return flag(fleet.SetAbsentIfHot(words[2], ticket)), nil
		}
		return flag(fleet.SetIfHot(words[2], words[3], ticket)), nil
	case "hot":
		return flag(fleet.IsHot(words[2])), nil
	case "remove":
		fleet.Remove(words[2])
	case "count":
		fleet.Count(words[2], number(words[3]))
	default:
		return runWrapped(words)
	}
	return "", nil
}

func main() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 32<<20)
	for lines.Scan() {
		words := strings.Split(lines.Text(), " ")
		for index, word := range words {
			decoded, _ := base64.StdEncoding.DecodeString(word)
			words[index] = string(decoded)
		}
		if reply, err := run(words); err != nil {
			fmt.Printf("!%v\n", err)
		} else {
			fmt.Printf("+%s\n", reply)
		}
	}
}
