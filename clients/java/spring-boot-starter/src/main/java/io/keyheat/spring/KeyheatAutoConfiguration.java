package io.keyheat.spring;

import io.keyheat.FleetClient;
import io.keyheat.FleetOptions;
import io.keyheat.micrometer.FleetMetrics;
import java.util.Optional;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.util.StringUtils;
import org.springframework.util.unit.DataSize;

/** Joins the fleet at {@code keyheat.url}, and caches the hot keys of the application's Redis caches. */
@AutoConfiguration
@Conditional(KeyheatAutoConfiguration.HasUrl.class)
@EnableConfigurationProperties(KeyheatProperties.class)
public class KeyheatAutoConfiguration {
  /** An empty URL turns keyheat off, as a missing one does. */
  static final class HasUrl implements Condition {
    @Override
    public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
      return StringUtils.hasText(context.getEnvironment().getProperty("keyheat.url"));
    }
  }

  @Bean
  @ConditionalOnMissingBean
  FleetClient keyheatFleetClient(KeyheatProperties properties, ObjectProvider<SslBundles> bundles) {
    FleetOptions options = new FleetOptions(properties.url());
    Optional.ofNullable(properties.fleet()).ifPresent(options::fleet);
    Optional.ofNullable(properties.maxEntries()).ifPresent(options::maxEntries);
    Optional.ofNullable(properties.maxBytes()).map(DataSize::toBytes).ifPresent(options::maxBytes);
    Optional.ofNullable(properties.lifetime()).ifPresent(options::lifetime);
    Optional.ofNullable(properties.lifetimeInDoubt()).ifPresent(options::lifetimeInDoubt);
    Optional.ofNullable(properties.sslBundle())
        .ifPresent(name -> options.sslContext(bundles.getObject().getBundle(name).createSslContext()));
    return new FleetClient(options);
  }

  /** For applications that use Spring Data Redis. */
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(name = "org.springframework.data.redis.cache.RedisCacheManager")
  static class Redis {
    @Bean
    static RedisPostProcessor keyheatRedisPostProcessor(ObjectProvider<FleetClient> fleet) {
      return new RedisPostProcessor(fleet);
    }
  }

  /** For applications that use Micrometer. */
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(name = "io.micrometer.core.instrument.binder.MeterBinder")
  static class Metrics {
    @Bean
    FleetMetrics keyheatFleetMetrics(FleetClient fleet) {
      return new FleetMetrics(fleet);
    }
  }
}
