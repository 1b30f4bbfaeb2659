package shop;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RestController;

/** A shop that caches its prices in Redis, under keys such as {@code product::42}. It knows nothing of keyheat. */
@SpringBootApplication
@EnableCaching
@RestController
public class Shop {
  private final Map<Long, Integer> database = new ConcurrentHashMap<>();

  public static void main(String[] arguments) {
    SpringApplication.run(Shop.class, arguments);
  }

  @GetMapping("/products/{id}")
  @Cacheable("product")
  public int price(@PathVariable long id) {
    return database.getOrDefault(id, 100);
  }

  @PutMapping("/products/{id}/{price}")
  @CachePut(cacheNames = "product", key = "#id")
  public int setPrice(@PathVariable long id, @PathVariable int price) {
    database.put(id, price);
    return price;
  }
}
