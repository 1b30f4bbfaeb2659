package io.keyheat.spring;

import io.keyheat.FleetClient;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.cache.RedisCacheWriter;
import org.springframework.data.redis.core.RedisTemplate;

/**
 * Puts keyheat beneath each RedisCacheManager and RedisTemplate bean, whether Spring Boot or the application made it.
 * The beans keep their identity, type and settings.
 */
final class RedisPostProcessor implements BeanPostProcessor {
  private final ObjectProvider<FleetClient> fleet;

  RedisPostProcessor(ObjectProvider<FleetClient> fleet) {
    this.fleet = fleet;
  }

  /** A cache manager makes its caches when it is initialized, and each takes the writer that it has then. */
  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    if (bean instanceof RedisCacheManager manager) {
      DirectFieldAccessor fields = new DirectFieldAccessor(manager);
      RedisCacheWriter writer = (RedisCacheWriter) fields.getPropertyValue("cacheWriter");
      fields.setPropertyValue("cacheWriter", HotCacheWriter.wrap(writer, fleet.getObject().integration()));
    } else if (bean instanceof RedisTemplate<?, ?> template && template.getConnectionFactory() != null) {
      template.setConnectionFactory(
          TemplateWrites.observe(template.getConnectionFactory(), fleet.getObject().integration()));
    }
    return bean;
  }
}
