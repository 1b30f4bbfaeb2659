<?xml version="1.0" encoding="UTF-8"?>
<!-- Caches the hot keys of an application's Redis caches, once keyheat.url is set. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.keyheat</groupId>
    <artifactId>keyheat-parent</artifactId>
    <version>0.4.0</version>
  </parent>
  <artifactId>keyheat-spring-boot-starter</artifactId>

  <dependencies>
    <dependency>
      <groupId>io.keyheat</groupId>
      <artifactId>keyheat-core</artifactId>
      <version>${project.version}</version>
      <exclusions>
        <!-- Its mere presence would make Spring Boot pool an application's Lettuce connections. -->
        <exclusion>
          <groupId>org.apache.commons</groupId>
          <artifactId>commons-pool2</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-autoconfigure</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-data-redis</artifactId>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-core</artifactId>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.apache.commons</groupId>
      <artifactId>commons-pool2</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-cache</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
