package io.keyheat;

/** Records when a load began. */
public final class Ticket {
  static final Ticket NONE = new Ticket(null, 0, null);

  final HotKey hot;
  final long version;
  final HotCache.TrustPeriod trust;
  final long takenAt = Clock.now();

  Ticket(HotKey hot, long version, HotCache.TrustPeriod trust) {
    this.hot = hot;
    this.version = version;
    this.trust = trust;
  }

  boolean isCurrent() {
    return hot != null && hot.version == version;
  }

  boolean isCurrentFor(String name) {
    return isCurrent() && hot.name.equals(name);
  }
}
