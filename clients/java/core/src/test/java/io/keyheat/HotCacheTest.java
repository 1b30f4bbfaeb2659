package io.keyheat;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The races and bounds that the conformance suite cannot reach from outside. */
class HotCacheTest {
  private final Outbox outbox = new Outbox();
  private final HotCache cache =
      new HotCache(new FleetOptions("").lifetime(Duration.ofHours(1)).lifetimeInDoubt(Duration.ofHours(1)), outbox);

  HotCacheTest() {
    cache.setHot("price", 0, 0);
  }

  private Object read(Supplier<Object> load) {
    return cache.load(cache.hotKey("price"), "price", () -> new Reply(load.get(), 1)).value();
  }

  private static <T> CompletableFuture<T> inThread(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
  }

  @Test
  void eachWriterReadsItsOwnWrite() {
    AtomicLong stored = new AtomicLong();
    List<CompletableFuture<Boolean>> writers = IntStream.range(0, 8).mapToObj(writer -> inThread(
        () -> IntStream.range(0, 2000).allMatch(turn -> {
          long written = stored.incrementAndGet();
          cache.written("price");
          return (Long) read(stored::get) >= written;
        }))).toList();
    assertTrue(writers.stream().allMatch(CompletableFuture::join));
  }

  @Test
  void aLoadFromBeforeAWriteIsNeitherAwaitedNorKept() {
    assertEquals("old", read(() -> {
      cache.written("price");
      assertEquals("new", inThread(() -> read(() -> "new")).join());
      return "old";
    }));
    assertEquals("new", cache.get(cache.hotKey("price"), "price").value());
  }

  @Test
  void anInterruptedWaiterLoadsByItselfAndStaysInterrupted() {
    assertEquals(List.of("own", true), read(() -> inThread(() -> {
      Thread.currentThread().interrupt();
      return List.of(read(() -> "own"), Thread.interrupted());
    }).join()));
  }

  @Test
  void aTicketDoesNotSurviveItsKeyCooling() {
    HotKey hot = cache.hotKey("price");
    Ticket before = cache.ticket(hot);
    cache.setCold("price");
    Ticket after = cache.ticket(hot);
    cache.setHot("price", 0, 0);
    assertFalse(cache.put("price", new Reply("1", 1), before) || cache.put("price", new Reply("1", 1), after));
  }

  @Test
  void aWriteIsAnnouncedIfItsKeyTurnsOutToHaveBeenHot() {
    cache.written("earlier");
    cache.written("later");
    cache.setHot("earlier", Clock.now() - 60 * Clock.SECOND, 0);
    cache.setHot("later", Clock.now() + 60 * Clock.SECOND, 0);
    assertEquals(Set.of("earlier"), outbox.takeInvalidations().names());
  }

  @Test
  void whatWaitsForTheStoreIsBounded() {
    for (int key = 0; key < Counts.MAX_KEYS + 5; key++) {
      outbox.countOwn(Integer.toString(key), 1, false);
      outbox.invalidate(Integer.toString(key));
    }
    assertEquals(new Outbox.Invalidations(Set.of(), true), outbox.takeInvalidations());
    assertEquals(5, outbox.dropped.sum());
    outbox.countOwn("77", 1, false);
    assertEquals(List.of("77"), outbox.own.take(1).stream().map(count -> count.name).toList());
    assertTrue(new Backlog().add(outbox.own.take(Counts.MAX_KEYS), true, Shards.IN_CLUSTER) > 0);
  }

  @Test
  void anyKeyComesBackWholeFromTheStore() {
    Random random = new Random(1);
    byte[] alphabet = {'\\', 'x', '4', 0, (byte) 0xc3, (byte) 0xa9, (byte) 0xed, (byte) 0xb2, (byte) 0x80, (byte) 0xf0};
    for (int turn = 0; turn < 5000; turn++) {
      byte[] key = new byte[random.nextInt(9)];
      for (int at = 0; at < key.length; at++) {
        key[at] = alphabet[random.nextInt(alphabet.length)];
      }
      assertEquals(Names.of(key), Names.unescape(Names.escape(Names.of(key))));
    }
  }

  @Test
  void eachTagIsInItsOwnShard() {
    assertArrayEquals(IntStream.range(0, 16).toArray(),
        IntStream.range(0, 16).map(shard -> Shards.of("a{" + Shards.tag(shard, 16) + "}b", 16)).toArray());
  }
}
