// Common incidents, from their bytes on the wire to the finding and its advice.
#include <absl/strings/ascii.h>
#include <gtest/gtest.h>

#include <set>

#include "tests/support/incident.h"

namespace keyheat::test {
namespace {

constexpr const char* kNil = "$-1\r\n";
constexpr const char* kOk = "+OK\r\n";
constexpr const char* kValue = "$5\r\nvalue\r\n";

std::string integer(size_t number) { return fmt::format(":{}\r\n", number); }

void expect_none_of(const Json& finding, std::initializer_list<const char*> words) {
  const std::string advice = absl::AsciiStrToLower(finding["advice"].get<std::string>());
  for (const char* word : words) EXPECT_EQ(advice.find(word), std::string::npos) << advice;
}

void read_cache(Incident& incident, size_t step) {
  incident.call("web", {"GET", fmt::format("item:{}", step)}, kValue);
}

TEST(Diagnosis, ABackedUpQueueHasItsRatesAndItsEnds) {
  Incident incident;
  size_t length = 0;
  incident.run(400, 15, [&](size_t step) {
    incident.call("api", {"RPUSH", "jobs", "job"}, integer(++length));
    if (step % 4 != 0) return;
    incident.call("worker", {"BLPOP", "urgent", "jobs", "1"}, "*2\r\n$4\r\njobs\r\n$3\r\njob\r\n");
    --length;
  });
  const Json finding = incident.only("elements");
  EXPECT_EQ(finding["role"], "queue");
  EXPECT_EQ(finding["advice_code"], "add_consumers");
  EXPECT_NEAR(finding["queue"]["in_per_second"], 400, 20);
  EXPECT_NEAR(finding["queue"]["out_per_second"], 100, 5);
  EXPECT_EQ(finding["queue"]["producers"][0]["name"], "api");
  EXPECT_EQ(finding["queue"]["consumers"][0]["name"], "worker");
  expect_none_of(finding, {"trim", "expir", "delet", "unlink", "cach"});
}

TEST(Diagnosis, AQueueIsKnownByConsumersThatStoppedLongBefore) {
  for (const bool had_consumer : {true, false}) {
    Incident incident;
    if (had_consumer) incident.call("worker", {"LPOP", "jobs"}, kNil);
    incident.run(400, 10,
                 [&](size_t step) { incident.call("api", {"RPUSH", "jobs", "job"}, integer(step + 1)); });
    const Json finding = incident.only("elements");
    EXPECT_EQ(finding["role"], had_consumer ? "queue" : "unknown");
    EXPECT_NE(finding["advice"].get<std::string>().find(had_consumer ? "Out: nothing"
                                                                     : "If its old elements are not needed"),
              std::string::npos)
        << finding["advice"];
  }
}

TEST(Diagnosis, AStreamWithGroupsIsAQueue) {
  const std::string entry = "*2\r\n$3\r\n1-1\r\n*2\r\n$1\r\nf\r\n$1\r\nv\r\n";
  for (const size_t read_every : {2, 8}) {
    Incident incident;
    incident.run(400, 15, [&](size_t step) {
      incident.call("api", {"XADD", "events", "*", "f", "v"}, "$3\r\n1-1\r\n");
      if (step % read_every == 0) {
        incident.call("worker", {"XREADGROUP", "GROUP", "g", "c", "COUNT", "2", "STREAMS", "events", ">"},
                      fmt::format("*1\r\n*2\r\n$6\r\nevents\r\n*2\r\n{0}{0}", entry));
      }
    });
    const Json finding = incident.only("elements");
    EXPECT_NEAR(finding["queue"]["out_per_second"], 800.0 / static_cast<double>(read_every), 20);
    EXPECT_EQ(finding["advice_code"], read_every == 2 ? "check_group_lag" : "add_consumers");
    expect_none_of(finding, {"trim", "expir", "delet", "maxlen", "cach"});
  }
}

TEST(Diagnosis, ALockIsFoughtForOrPolled) {
  for (const std::string poll : {"SET", "GET", "EXISTS"}) {
    Incident incident;
    incident.call("holder", {"SET", "job", "token", "NX", "PX", "30000"}, kOk);
    incident.run(4000, 3, [&](size_t step) {
      if (poll == "SET")
        return incident.call("worker", {"SET", "job", "token", "NX", "PX", "30000"},
                             step % 10 == 0 ? kOk : kNil);
      incident.call("worker", {poll, "job"}, poll == "GET" ? kValue : ":1\r\n");
    });
    const Json finding = incident.only("qps");
    EXPECT_EQ(finding["role"], "lock") << poll;
    EXPECT_EQ(finding["advice_code"], "back_off");
    EXPECT_NEAR(finding.value("failed_share", 0.9), 0.9, 0.01);
    EXPECT_EQ(finding.contains("failed_share"), poll == "SET");
    expect_none_of(finding, {"cach", "replica", "shard"});
  }
}

TEST(Diagnosis, SessionsCountersAndCachedValues) {
  const std::string page(500, 'x');
  Incident incident;
  incident.call("web", {"SET", "filled", page, "NX"}, kOk);
  incident.run(3500, 2, [&](size_t /*step*/) {
    incident.call("web", {"GET", "visitor"}, kValue);
    incident.call("web", {"EXPIRE", "visitor", "600"}, ":1\r\n");
    incident.call("web", {"SET", "limit", "0", "EX", "1", "NX"}, kNil);
    incident.call("web", {"INCRBY", "limit", "1"}, ":7\r\n");
    incident.call("web", {"INCR", "views"}, ":7\r\n");
    incident.call("web", {"GET", "filled"}, "$500\r\n" + page + "\r\n");
  });
  std::map<std::string, std::string> found;
  for (const Json& finding : incident.findings("qps"))
    found[finding["key"]] =
        finding["role"].get<std::string>() + " " + finding["advice_code"].get<std::string>();
  EXPECT_EQ(found, (decltype(found){{"visitor", "session refresh_less"},
                                    {"limit", "counter limit_locally"},
                                    {"views", "counter batch_increments"},
                                    {"filled", "cache local_cache"}}));
}

TEST(Diagnosis, ScriptsThatShareHotKeysAreOneFindingAndALoneKeyKeepsItsOwn) {
  const std::string add(40, 'a');
  const std::string finish(40, 'f');
  const std::string limiter(40, '1');
  Incident incident("rules: [{key: '{q}:meta', count: 100, window: 1s}]");
  incident.run(1700, 14, [&](size_t step) {
    incident.call("producer", {"EVALSHA", add, "3", "{q}:wait", "{q}:meta", "{q}:id"}, ":1\r\n");
    incident.call("worker", {"EVALSHA", finish, "4", "{q}:wait", "{q}:meta", "{q}:active", "{q}:done"},
                  ":1\r\n");
    for (const size_t user : {2 * step, 2 * step + 1})
      incident.call("web", {"EVALSHA", limiter, "2", "limit", fmt::format("limit:{}", user)}, ":1\r\n");
  });
  EXPECT_EQ(incident.summary(), "key:qps:limit key:rule:{q}:meta key:share:limit script:qps:");
  for (const Json& finding : incident.findings("qps")) {
    expect_none_of(finding, {"write"});
    if (finding["subject"] == "key") continue;
    EXPECT_EQ(finding["script"], finish);
    EXPECT_EQ(finding["command"], "evalsha");
    EXPECT_EQ(finding["severity"], "info");
    EXPECT_NEAR(finding["value"], 3400, 10);
  }
}

TEST(Diagnosis, RefusedCommandsAreAStormAndMakeNoKeyHot) {
  for (const std::string error : {"READONLY", "MOVED", "OOM", "NOSCRIPT", "WRONGTYPE", "ERR"}) {
    Incident incident("rules: [{key: cart, count: 100, window: 1s}]");
    incident.run(3500, 12, [&](size_t /*step*/) {
      incident.call("stale",
                    error == "NOSCRIPT" ? Words{"EVALSHA", "abc", "1", "cart"} : Words{"SET", "cart", "v"},
                    "-" + error + " text\r\n");
    });
    EXPECT_EQ(incident.summary(), "client:errors:");
    const Json finding = incident.only("errors");
    EXPECT_EQ(finding["error_class"], error);
    EXPECT_EQ(finding["clients"][0]["name"], "stale");
    EXPECT_EQ(finding["severity"], "warning");
    EXPECT_EQ(incident.report()["servers"][0]["keys"][0]["accesses"], 42'000);
  }
}

TEST(Diagnosis, StormsStartAtTheirThresholds) {
  for (const size_t short_by : {0, 1}) {
    Incident incident;
    incident.run(100 - short_by, 3,
                 [&](size_t /*step*/) { incident.call("a", {"AUTH", "secret"}, "-WRONGPASS no\r\n"); });
    incident.run(500 - short_by, 3, [&](size_t step) {
      read_cache(incident, step);
      incident.disconnect("web");
    });
    EXPECT_EQ(incident.summary(), short_by == 0 ? "client:connections: client:errors:" : "");
    if (short_by == 0) {
      EXPECT_EQ(incident.only("connections")["clients"][0]["name"], "web");
    }
  }
}

TEST(Diagnosis, ANewLoadWarnsAndIsCriticalIfOthersPayForIt) {
  for (const auto& [calm_seconds, latency, severity] :
       {std::tuple(0, 100, "info"), std::tuple(5, 100, "warning"), std::tuple(5, 1500, "critical")}) {
    Incident incident;
    incident.run(100, calm_seconds, [&](size_t step) { read_cache(incident, step); });
    incident.run(600, 13, [&, others = latency](size_t step) {
      incident.call("lambda", {"PING"}, "+PONG\r\n");
      incident.disconnect("lambda");
      if (step % 6 == 0) incident.call("web", {"GET", "k"}, kValue, others * kMicrosecond);
    });
    EXPECT_EQ(incident.only("connections")["severity"], severity);
  }
}

TEST(Diagnosis, ACrowdedHashTag) {
  for (const bool is_cluster : {false, true}) {
    Incident incident;
    incident.call("web", {"CLUSTER", "SLOTS"}, is_cluster ? "*0\r\n" : "-ERR no cluster\r\n");
    incident.run(500, 5, [&](size_t step) {
      incident.call("web", {"GET", fmt::format("{{{}}}:cart", step)}, kValue);
    });
    incident.run(2000, 12, [&](size_t step) {
      step % 20 < 17 ? incident.call("batch", {"GET", fmt::format("{{shop}}:order:{}", step)}, kValue)
                     : read_cache(incident, step);
    });
    EXPECT_EQ(incident.summary(), "slot:share:");
    const Json finding = incident.only("share");
    EXPECT_EQ(finding["tag"], "shop");
    EXPECT_EQ(finding["slot"], cluster_slot("shop").value_or(0));
    EXPECT_NEAR(finding["value"], 0.85, 0.01);
    EXPECT_EQ(finding["clients"][0]["name"], "batch");
    EXPECT_EQ(finding["severity"], is_cluster ? "warning" : "info");
  }
}

TEST(Diagnosis, WhereOneKeyExplainsATagOrAPatternOnlyItHasAFinding) {
  Incident incident;
  incident.run(100, 21, [&](size_t step) { read_cache(incident, step); });
  incident.run(2000, 3, [&](size_t step) {
    incident.call("web", {"GET", fmt::format("{{shop}}:item:{}", step % 10 == 0 ? step : 7)}, kNil);
  });
  EXPECT_EQ(incident.summary(), "key:misses:{shop}:item:7 key:share:{shop}:item:7");
}

TEST(Diagnosis, MissesOfAPatternMustBeUnusual) {
  struct Case {
    int calm_seconds;
    size_t usual_misses;  // Of ten reads.
    bool is_found;
  };
  for (const Case& each : {Case{21, 0, true}, Case{21, 4, true}, Case{21, 9, false}, Case{5, 0, false}}) {
    Incident incident;
    incident.run(1, 120, [&](size_t /*step*/) { incident.call("probe", {"PING"}, "+PONG\r\n"); });
    incident.run(1500, each.calm_seconds, [&](size_t step) {
      incident.call("web", {"GET", fmt::format("item:{}", step)},
                    step % 10 < each.usual_misses ? kNil : kValue);
    });
    incident.run(1500, 12, [&](size_t step) {
      incident.call(step % 10 == 0 ? "web" : "crawler", {"GET", fmt::format("item:{}", step)},
                    step % 10 == 0 ? kValue : kNil);
    });
    ASSERT_EQ(incident.summary(), each.is_found ? "pattern:misses:" : "") << each.usual_misses;
    if (!each.is_found) continue;
    const Json finding = incident.only("misses");
    EXPECT_EQ(finding["pattern"], "item:*");
    EXPECT_EQ(finding["clients"][0]["name"], "crawler");
    EXPECT_EQ(finding["severity"], "warning");
  }
}

TEST(Diagnosis, AChannelCountsWhatGoesOutWhetherOrNotItsSubscribersAreSeen) {
  const std::string message(20'000, 'm');
  const std::string delivery = array({"message", "news", message});
  for (const size_t seen : {0, 8}) {
    Incident incident;
    for (size_t number = 0; number < seen; ++number)
      incident.call(fmt::format("reader{}", number), {"SUBSCRIBE", "news"},
                    "*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n");
    incident.run(100, 2, [&](size_t /*step*/) {
      incident.call("feed", {"PUBLISH", "news", message}, ":8\r\n");
      for (size_t number = 0; number < seen; ++number)
        incident.push(fmt::format("reader{}", number), delivery);
    });
    const Json finding = incident.only("bandwidth");
    EXPECT_EQ(finding["channel"], "news");
    EXPECT_EQ(finding["fan_out"], 8);
    EXPECT_EQ(finding["clients"][0]["name"], "feed");
    const Json server = incident.report()["servers"][0];
    EXPECT_EQ(server["channels"][0]["messages"], 200);
    EXPECT_EQ(server["channels"][0]["bytes_out"], 1600 * delivery.size());
    uint64_t to_clients = 0;
    for (const Json& client : server["clients"]) to_clients += client["bytes_out"].get<uint64_t>();
    EXPECT_EQ(to_clients / delivery.size(), 200 * seen);
  }
}

TEST(Diagnosis, OnlyAMessageNamesAChannel) {
  Incident incident;
  incident.call("a", {"LRANGE", "list", "0", "-1"}, array({"message", "secret", "value"}));
  incident.call("b", {"PSUBSCRIBE", "n*"}, ">3\r\n$10\r\npsubscribe\r\n$2\r\nn*\r\n:1\r\n");
  incident.push("b", ">" + array({"pmessage", "n*", "news", "secret"}).substr(1));
  const Json report = incident.report();
  ASSERT_EQ(report["servers"][0]["channels"].size(), 1);
  EXPECT_EQ(report["servers"][0]["channels"][0]["channel"], "news");
  EXPECT_EQ(report.dump().find("secret"), std::string::npos);
}

TEST(Diagnosis, AnAclUserIsShownOnlyOnceTheServerAcceptsIt) {
  Incident incident;
  incident.call("a", {"AUTH", "alice", "hunter2"}, kOk);
  incident.call("b", {"AUTH", "hunter2", "bob"}, "-WRONGPASS no\r\n");
  incident.call("c", {"AUTH", "hunter2"}, kOk);
  incident.call("d", {"HELLO", "3", "AUTH", "dave", "hunter2", "SETNAME", "e"}, "%0\r\n");
  incident.call("f", {"HELLO", "3", "SETNAME", "g", "AUTH", "gina", "hunter2"}, "%0\r\n");
  incident.call("h", {"HELLO", "3", "AUTH", "hunter2"}, "%0\r\n");
  for (const char* client : {"a", "b", "c", "d", "f", "h"}) incident.call(client, {"PING"}, "+PONG\r\n");
  const Json report = incident.report();
  std::set<std::string> users;
  for (const Json& client : report["servers"][0]["clients"]) {
    if (client.contains("user")) users.insert(client.value("name", "") + "=" + client.value("user", ""));
  }
  EXPECT_EQ(users, (std::set<std::string>{"a=alice", "e=dave", "g=gina"}));
  EXPECT_EQ(report.dump().find("hunter2"), std::string::npos);
}

TEST(Diagnosis, TheScanIsNeverToBlame) {
  Incident incident;
  incident.call("keyheat-scan", {"LLEN", "log"}, ":50000\r\n");
  incident.run(4000, 2, [&](size_t /*step*/) {
    incident.call("keyheat-scan", {"LINDEX", "log", "7"}, kValue);
    incident.call("keyheat-scan", {"MEMORY", "USAGE", "log"}, "-NOPERM no\r\n");
  });
  EXPECT_EQ(incident.summary(), "key:elements:log");
  EXPECT_TRUE(incident.only("elements")["clients"].empty());
}

TEST(Diagnosis, ARuleCarriesItsAdviceAndAMaskedNameCanBeIgnored) {
  const NamePolicy masked(KeyNames::kMasked, "a long secret");
  const std::string rules = fmt::format(
      "rules:\n- {{prefix: 'flag:', count: 9000, window: 1s, advice: \"Ask the\\n flags team.\"}}\n"
      "ignore: [{{key: '{}'}}, {{key: '{}'}}]",
      masked.show("token:a8f3k2j9x1q7"), masked.in_mode(KeyNames::kHashed).show("plain"));
  for (const bool has_secret : {true, false}) {
    Incident incident(rules, has_secret ? masked : NamePolicy());
    incident.run(3500, 2, [&](size_t /*step*/) {
      for (const char* key : {"flag:a", "token:a8f3k2j9x1q7", "plain"})
        incident.call("web", {"GET", key}, kValue);
    });
    EXPECT_EQ(incident.findings("qps").size(), has_secret ? 1 : 3);
    EXPECT_EQ(incident.report()["warnings"].size(), has_secret ? 0 : 2);
    if (has_secret) {
      EXPECT_EQ(incident.only("qps")["advice"], "Ask the flags team.");
    }
  }
}

TEST(Diagnosis, EndlessChannelsAndTagsStayBoundedAndHideNoStorm) {
  Incident incident;
  incident.run(20'000, 3, [&](size_t step) {
    incident.call("a", {"PUBLISH", fmt::format("result:{}", step), "done"}, ":1\r\n");
    incident.call("a", {"GET", fmt::format("{{{}}}", step)}, kValue);
    if (step % 100 == 0) incident.call("b", {"GET", "k"}, "-LOADING\r\n");
  });
  EXPECT_EQ(incident.summary(), "client:errors:");
  EXPECT_LE(incident.report(100'000)["servers"][0]["channels"].size(), Server::kMaxChannels);
}

// The server stalls, and the reply that it then starts is still being sent at the next tick.
TEST(Diagnosis, AReplyThatSpansATickCanCostNoMoreThanItDeclares) {
  for (const size_t elements : {100, 1'000'000}) {
    Incident incident;
    const auto read = [&](size_t step) { read_cache(incident, step); };
    incident.run(1000, 2, read);
    incident.call("report", {"LRANGE", "log", "0", "-1"}, fmt::format("*{}\r\n{}", elements, kValue),
                  80 * kMillisecond);
    incident.end_tick();
    incident.run(1000, 2, read);
    EXPECT_EQ(incident.only("stall")["subject"], elements == 100 ? "server" : "command");
  }
}

TEST(Diagnosis, PatternsOfJavaNamesAndOtherScripts) {
  const auto java = [](const std::string& name) {
    return std::string(kJavaString) + '\0' + static_cast<char>(name.size()) + name;
  };
  Incident incident;
  incident.run(400, 1, [&](size_t step) {
    const std::string id(1 + step % 50, '7');
    for (const std::string& key :
         {java("user:" + id), java("order:" + id), "用户:" + id, "订单:" + id + ":明细"})
      incident.call("web", {"GET", key}, kValue);
  });
  std::set<std::string> patterns;
  const Json report = incident.report();
  for (const Json& pattern : report["servers"][0]["patterns"]) patterns.insert(pattern["pattern"]);
  EXPECT_EQ(patterns, (std::set<std::string>{R"(\xac\xed\x00\x05t*user:*)", R"(\xac\xed\x00\x05t*order:*)",
                                             "用户:*", "订单:*:明细"}));
}

}  // namespace
}  // namespace keyheat::test
