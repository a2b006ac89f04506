// Package redigo tests slotwise through the Go client of that name.
package redigo

import (
	"fmt"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
)

var pool = &redis.Pool{
	MaxIdle: 4,
	Dial: func() (redis.Conn, error) {
		return redis.DialURL(os.Getenv("REDIS_URL")+"/2", redis.DialClientName("redigo"))
	},
	TestOnBorrow: func(conn redis.Conn, _ time.Time) error {
		_, err := conn.Do("PING")
		return err
	},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Fatalf("got %#v, not %#v", actual, expected)
	}
}

func TestStructsSurviveAndSortReadsThem(t *testing.T) {
	type album struct {
		Title  string  `redis:"title"`
		Rating float64 `redis:"rating"`
	}
	conn := pool.Get()
	defer conn.Close()
	albums := []album{{"Blue", 4.5}, {"Green\r\n", 3}, {"Red", 0.25}}
	for id, each := range albums {
		conn.Send("HSET", redis.Args{fmt.Sprint("album:", id)}.AddFlat(each)...)
		conn.Send("LPUSH", "albums", id)
	}
	var sorted []album
	values := must(redis.Values(conn.Do("SORT", "albums", "BY", "album:*->rating", "DESC",
		"GET", "album:*->title", "GET", "album:*->rating")))
	expect(t, redis.ScanSlice(values, &sorted), nil)
	expect(t, sorted, albums)
}

func TestWatchesAndScriptsLoseNoUpdate(t *testing.T) {
	script := redis.NewScript(2, "redis.call('DECR', KEYS[1]) return redis.call('INCR', KEYS[2])")
	var group sync.WaitGroup
	for worker := 0; worker < 8; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			conn := pool.Get()
			defer conn.Close()
			for done := 0; done < 20; {
				conn.Send("WATCH", "to")
				to := must(redis.Ints(conn.Do("MGET", "to")))[0]
				conn.Send("MULTI")
				conn.Send("SET", "to", to+1)
				conn.Send("DECR", "from")
				if must(conn.Do("EXEC")) != nil {
					must(script.Do(conn, "from", "to"))
					done++
				}
			}
		}()
	}
	group.Wait()
	conn := pool.Get()
	defer conn.Close()
	expect(t, must(redis.Ints(conn.Do("MGET", "from", "to"))), []int{-320, 320})
}

// The pool unsubscribes and discards for whoever returns a connection, in one pipeline.
func TestThePoolCleansUpAfterASubscriberAndATransaction(t *testing.T) {
	publisher, listener := pool.Get(), redis.PubSubConn{Conn: pool.Get()}
	defer publisher.Close()
	id := must(redis.Int(listener.Conn.Do("CLIENT", "ID")))
	listener.Subscribe("news")
	expect[any](t, listener.Receive(), redis.Subscription{Kind: "subscribe", Channel: "news", Count: 1})
	expect(t, must(redis.Int(publisher.Do("PUBLISH", "news", "hello"))), 1)
	expect[any](t, listener.Receive(), redis.Message{Channel: "news", Data: []byte("hello")})
	listener.Ping("alive")
	expect[any](t, listener.Receive(), redis.Pong{Data: "alive"})
	listener.Close()

	careless := pool.Get()
	careless.Send("MULTI")
	must(careless.Do("SET", "abandoned", 1))
	careless.Close()

	reused := pool.Get()
	defer reused.Close()
	expect(t, must(redis.Int(reused.Do("CLIENT", "ID"))), id)
	expect(t, must(redis.Bool(reused.Do("EXISTS", "abandoned"))), false)
	expect(t, must(redis.Int(publisher.Do("PUBLISH", "news", "anyone?"))), 0)
}
