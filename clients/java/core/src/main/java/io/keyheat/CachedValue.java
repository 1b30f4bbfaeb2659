package io.keyheat;

import java.util.concurrent.atomic.LongAdder;

/** A cached reply, when it ends, and its hits since they were last reported. */
record CachedValue(Object view, Reply reply, Ticket ticket, long expiresAt, long doubtLifetime, LongAdder hits) {
  boolean isFresh(long now) {
    long trustedUntil = Math.max(ticket.takenAt, ticket.trust.until);
    return ticket.isCurrent() && now < Math.min(expiresAt, trustedUntil + doubtLifetime);
  }
}
