package io.keyheat.micrometer;

import io.keyheat.FleetClient;
import io.keyheat.FleetClient.Status;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.function.ToDoubleFunction;

/** Gives a client's status to Micrometer: {@code new FleetMetrics(fleet).bindTo(registry)}. */
public final class FleetMetrics implements MeterBinder {
  private static final String PREFIX = "keyheat.client.";

  private final FleetClient fleet;

  public FleetMetrics(FleetClient fleet) {
    this.fleet = fleet;
  }

  @Override
  public void bindTo(MeterRegistry registry) {
    counter(registry, "hits", "Reads that the local cache answered.", Status::hits);
    counter(registry, "reports.dropped", "Key reports that there was no room for.", Status::droppedReports);
    gauge("entries", "Cached values.", Status::entries).register(registry);
    gauge("size", "The size of the cached values.", Status::bytes).baseUnit("bytes").register(registry);
    gauge("hot.keys", "The fleet's hot keys.", Status::hotKeys).register(registry);
    gauge("in.doubt", "1 while a write could go unseen, so that values are short-lived.",
        status -> status.inDoubt() ? 1 : 0).register(registry);
    gauge("joined", "1 while the store answers and the hot set is current.", status -> status.joined() ? 1 : 0)
        .register(registry);
  }

  private void counter(MeterRegistry registry, String name, String help, ToDoubleFunction<Status> value) {
    FunctionCounter.builder(PREFIX + name, fleet, client -> value.applyAsDouble(client.status())).description(help)
        .tag("fleet", fleet.name()).register(registry);
  }

  private Gauge.Builder<FleetClient> gauge(String name, String help, ToDoubleFunction<Status> value) {
    return Gauge.builder(PREFIX + name, fleet, client -> value.applyAsDouble(client.status())).description(help)
        .tag("fleet", fleet.name());
  }
}
