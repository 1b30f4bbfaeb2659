// As app.py, with go-redis. Each command runs on a new goroutine at another depth, so stacks grow and move inside
// crypto/tls. It ends at any wrong reply.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func proxy(port, upstream, certificate string) {
	config := &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(certificate, certificate+".key"))}}
	listener := must(tls.Listen("tcp", "127.0.0.1:"+port, config))
	fmt.Println("done")
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	for {
		inner, outer := must(listener.Accept()), must(net.Dial("tcp", "127.0.0.1:"+upstream))
		go pump(inner, outer)
		go pump(outer, inner)
	}
}

// What a library that counts bytes puts under TLS.
type wrapped struct{ net.Conn }

func open(port string, index int) *redis.Client {
	config := &tls.Config{InsecureSkipVerify: true}
	options := &redis.Options{Addr: fmt.Sprintf("127.0.1.%d:%s", index+1, port), TLSConfig: config, ReadTimeout: time.Minute}
	if index%2 == 1 {
		options.Dialer = func(_ context.Context, network, address string) (net.Conn, error) {
			return tls.Client(&wrapped{must(net.Dial(network, address))}, config), nil
		}
	}
	client := redis.NewClient(options)
	must(client.Ping(context.Background()).Result())
	return client
}

//go:noinline
func atDepth(depth int, call func()) byte {
	var padding [64]byte
	if depth == 0 {
		call()
	} else {
		padding[depth%64] = atDepth(depth-1, call)
	}
	return padding[depth%63]
}

func work(client *redis.Client, index int, key string, rounds int) {
	ctx, name, value := context.Background(), fmt.Sprintf("%s:%d", key, index), strings.Repeat("x", 100)
	if index == 0 {
		value = strings.Repeat(value, 1000)
	}
	must(client.Set(ctx, name, value, 0).Result())
	results := make(chan string)
	for round := 0; round < rounds; round++ {
		go atDepth((round*7+index)%160, func() { results <- must(client.Get(ctx, name).Result()) })
		if <-results != value {
			panic("a wrong reply")
		}
	}
	pipeline := client.Pipeline()
	for count := 0; count < index; count++ {
		pipeline.Get(ctx, name)
	}
	must(pipeline.Exec(ctx))
}

func main() {
	if os.Args[1] == "proxy" {
		proxy(os.Args[2], os.Args[3], os.Args[4])
	}
	clients := make([]*redis.Client, must(strconv.Atoi(os.Args[3])))
	for index := range clients {
		clients[index] = open(os.Args[2], index)
	}
	fmt.Println("done")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		words := strings.Fields(lines.Text())
		var group sync.WaitGroup
		for index := range clients {
			group.Add(1)
			go func(index int) {
				defer group.Done()
				if words[0] == "reconnect" {
					_ = clients[index].Close()
					clients[index] = open(os.Args[2], index)
				} else {
					work(clients[index], index, words[0], must(strconv.Atoi(words[1])))
				}
			}(index)
		}
		group.Wait()
	}
}
