<?xml version="1.0" encoding="UTF-8"?>
<!-- The Java side of bench/libraries.py. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.keyheat</groupId>
    <artifactId>keyheat-parent</artifactId>
    <version>0.4.0</version>
  </parent>
  <artifactId>keyheat-bench</artifactId>

  <dependencies>
    <dependency>
      <groupId>io.keyheat</groupId>
      <artifactId>keyheat-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.openjdk.jmh</groupId>
      <artifactId>jmh-core</artifactId>
      <version>1.37</version>
    </dependency>
    <dependency>
      <groupId>org.openjdk.jmh</groupId>
      <artifactId>jmh-generator-annprocess</artifactId>
      <version>1.37</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>
</project>
