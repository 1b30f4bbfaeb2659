<?xml version="1.0" encoding="UTF-8"?>
<!-- The fleet's client, its Jedis wrapper and its Micrometer binder. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.keyheat</groupId>
    <artifactId>keyheat-parent</artifactId>
    <version>0.4.0</version>
  </parent>
  <artifactId>keyheat-core</artifactId>

  <dependencies>
    <dependency>
      <groupId>com.github.ben-manes.caffeine</groupId>
      <artifactId>caffeine</artifactId>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
    </dependency>
    <dependency>
      <groupId>redis.clients</groupId>
      <artifactId>jedis</artifactId>
    </dependency>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-core</artifactId>
      <optional>true</optional>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>../../go/internal/shared</directory>
        <targetPath>io/keyheat</targetPath>
        <excludes>
          <exclude>*.go</exclude>
        </excludes>
      </resource>
    </resources>
  </build>
</project>
