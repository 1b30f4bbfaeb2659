module bench

go 1.24.9

require (
	github.com/maypok86/otter/v2 v2.4.0
	github.com/redis/go-redis/v9 v9.17.2
	github.com/redis/rueidis v1.0.72
	golang.org/x/sys v0.39.0
	keyheat v0.0.0
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/dgryski/go-rendezvous v0.0.0-20200823014737-9f7001d12a5f // indirect
)

replace keyheat => ../
