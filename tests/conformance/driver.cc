// The C++ library, driven by lines of standard input. tests/conformance/drivers.py has the commands.
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <keyheat/client.h>

#include <atomic>
#include <iostream>
#include <map>
#include <thread>
#include <vector>

namespace {

using keyheat::FleetClient;
using Words = std::vector<std::string>;

std::optional<std::string> load(const std::string& value) {
  if (value == "!") throw std::runtime_error("the loader failed");
  return value == "-" ? std::nullopt : std::optional(value);
}

std::string text(const FleetClient::Value& value) { return value ? *value : "-"; }
std::string text(bool flag) { return flag ? "1" : "0"; }

class Driver {
 public:
  std::string run(const Words& words) {
    const std::string& command = words.at(0);
    if (command == "open") return open(words);
    FleetClient& client = *clients_.at(words.at(1));
    if (command == "close") return text(clients_.erase(words[1]) > 0);
    if (command == "status") return status(client.status());
    const std::string& key = words.at(2);
    if (command == "read") return text(client.get_or_load(key, [&] { return load(words.at(3)); }));
    if (command == "crowd") return crowd(client, key, std::stoi(words.at(3)), std::stoi(words.at(4)));
    if (command == "set") return text(client.set_if_hot(key, load(words.at(3)), ticket_));
    if (command == "hot") return text(client.is_hot(key));
    if (command == "get") {
      const FleetClient::Lookup found = client.get(key);
      ticket_ = found.ticket;
      return found.hit ? text(found.value) : "miss";
    }
    if (command == "remove") {
      client.remove(key);
    } else {
      client.count(key, static_cast<uint32_t>(std::stoul(words.at(3))));
    }
    return "";
  }

 private:
  std::string open(const Words& words) {
    clients_[words.at(1)] = std::make_unique<FleetClient>(
        FleetClient::Options{.url = words.at(2),
                             .fleet = words.at(3),
                             .ca_file = words.at(8),
                             .most_entries = std::stoul(words.at(6)),
                             .max_bytes = std::stoul(words.at(7)),
                             .lifetime = std::chrono::milliseconds(std::stol(words.at(4))),
                             .lifetime_in_doubt = std::chrono::milliseconds(std::stol(words.at(5)))});
    return "";
  }

  static std::string status(const FleetClient::Status& now) {
    return absl::StrCat(text(now.joined), " ", text(now.in_doubt), " ", now.hot_keys, " ", now.entries, " ",
                        now.bytes, " ", now.hits, " ", now.dropped_reports, " ", now.trouble);
  }

  static std::string crowd(FleetClient& client, const std::string& key, int callers, int load_ms) {
    std::atomic<int> loads = 0;
    std::atomic<int> served = 0;
    const auto slow_load = [&] {
      ++loads;
      std::this_thread::sleep_for(std::chrono::milliseconds(load_ms));
      return "crowd";
    };
    std::vector<std::jthread> threads(static_cast<size_t>(callers));
    for (std::jthread& thread : threads)
      thread = std::jthread([&] { served += text(client.get_or_load(key, slow_load)) == "crowd" ? 1 : 0; });
    threads.clear();
    return absl::StrCat(loads.load(), " ", served.load());
  }

  std::map<std::string, std::unique_ptr<FleetClient>> clients_;
  FleetClient::Ticket ticket_;
};

}  // namespace

int main() {
  Driver driver;
  for (std::string line; std::getline(std::cin, line);) {
    Words words = absl::StrSplit(line, ' ');
    for (std::string& word : words) absl::Base64Unescape(std::string(word), &word);
    try {
      const std::string reply = driver.run(words);
      std::cout << "+" << reply << "\n" << std::flush;
    } catch (const std::exception& error) {
      std::cout << "!" << error.what() << "\n" << std::flush;
    }
  }
}
