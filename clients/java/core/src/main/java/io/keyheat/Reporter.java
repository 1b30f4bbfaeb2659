package io.keyheat;

import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Collects the counts of each tick and sends them to their shards. */
final class Reporter implements Runnable {
  private static final int KEYS_PER_TICK = 8000;
  /** Keys cool only when their shard is called. */
  private static final long HOT_SHARD_PERIOD = Clock.SECOND;
  private static final long IDLE_SHARD_PERIOD = 5 * Clock.SECOND;

  volatile String trouble = "";
  private final Member member;
  private final Store store;
  private final HotCache cache;
  private final Outbox outbox;
  private final Backlog backlog = new Backlog();
  /** The program's own accesses that the store should hear of. */
  private final Counts selected;
  private final long[] calledAt = new long[Shards.IN_CLUSTER];
  /** The rules that each shard is known to have. */
  private final Rules[] shardRules = new Rules[Shards.IN_CLUSTER];

  Reporter(Member member, Store store, HotCache cache, Outbox outbox) {
    this.member = member;
    this.store = store;
    this.cache = cache;
    this.outbox = outbox;
    selected = new Counts(outbox.dropped);
  }

  @Override
  public void run() {
    try (store) {
      while (member.isRunning()) {
        member.pause(Clock.TICK);
        cache.sweep();
        Rules rules = member.rules.get();
        if (rules != null && (member.isRunning() || member.trouble().isEmpty())) {
          trouble = send(rules);
        }
      }
    }
  }

  /** Returns the first error, if any. */
  private String send(Rules rules) {
    outbox.own.take(Counts.MAX_KEYS).stream().filter(rules::selectOwn).forEach(selected::add);
    int shards;
    try {
      shards = store.shards();
    } catch (IOException error) {
      return Member.describe(error);
    }
    List<Counts.Count> reported = outbox.reported.take(KEYS_PER_TICK);
    outbox.dropped.add(backlog.add(reported, false, shards));
    outbox.dropped.add(backlog.add(selected.take(KEYS_PER_TICK - reported.size()), true, shards));
    String first = "";
    for (int shard = 0; shard < shards; shard++) {
      try {
        while (isDue(shard)) {
          call(shard);
        }
      } catch (IOException | RuntimeException error) {
        shardRules[shard] = null;
        first = first.isEmpty() ? Member.describe(error) : first;
      }
    }
    return first;
  }

  private boolean isDue(int shard) {
    long period = member.subscriber.holdsKeys(shard) ? HOT_SHARD_PERIOD : IDLE_SHARD_PERIOD;
    // The announcer calls the home shard.
    return backlog.next(shard) != null
        || shard != Shards.HOME && (shardRules[shard] != member.rules.get() || Clock.now() - calledAt[shard] >= period);
  }

  private void call(int shard) throws IOException {
    Rules rules = member.rules.get();
    boolean isBuiltIn = rules.version().number() < 0;
    // A batch waits until its shard has the latest rules.
    Backlog.Batch batch = shardRules[shard] == rules ? backlog.next(shard) : null;
    Map<String, Object> fields = batch == null ? new HashMap<>() : batch.fields();
    fields.put("built_in", isBuiltIn);
    calledAt[shard] = Clock.now();
    ShardStatus status = member.report(store, shard, fields);
    // A shard that has lost its rules has not counted the batch.
    if (batch != null && (status.rulesVersion >= 0 || isBuiltIn || status.full)) {
      int reports = backlog.pop(shard);
      outbox.dropped.add(status.full ? reports : 0);
    }
    member.reconcile(store, shard, status);
    shardRules[shard] = rules;
  }
}
