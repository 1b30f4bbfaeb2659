// Fuzzes what reads names, quantities, rules files, programs and pcapng. The first byte says which.
#include <sys/mman.h>

#include "capture/pcapng.h"
#include "capture/tls/library.h"
#include "core/failure.h"
#include "core/name_policy.h"
#include "core/quantity.h"
#include "detect/rules.h"
#include "tables/patterns.h"
#include "tests/fuzz/pipeline.h"

namespace keyheat {
namespace {

constexpr auto require = test::FuzzedPipeline::require;

bool is_text(std::string_view shown) {
  for (size_t length = 0; !shown.empty(); shown.remove_prefix(length)) {
    length = printable_prefix(shown);
    if (length == 0) return false;
  }
  return true;
}

void read_name(std::string_view name) {
  static const NamePolicy masked(KeyNames::kMasked, "a secret");
  require(unescape(escape(name)) == name);
  const std::string stored = stored_name(name);
  Patterns patterns;
  patterns.add(patterns.memo_of(stored, 0, Patterns::kMaxPatterns), {.accesses = 1, .bytes_in = 1}, 0);
  require(is_text(NamePolicy().show(stored)) && is_text(masked.show(stored)) &&
          is_text(masked.show_client(name)) && is_text(masked.show_library(name)) &&
          is_text(masked.show(patterns.pattern_of(stored))));
  require(cluster_slot(stored).value_or(0) < 16384);
}

void read_quantity(std::string_view text) {
  for (const auto parse : {parse_size, parse_count, parse_fraction, parse_seconds})
    require(parse(text).value_or(0) >= 0);
}

void read_rules(const std::string& text) {
  try {
    require(parse_rules(text, "rules").for_server("10.0.0.5:6379")->thresholds.qps > 0);
  } catch (const Failure& failure) {
    require(is_text(failure.what()));
  }
}

void read_pcapng(std::string bytes) {
  const Handle<FILE, fclose> stream(fmemopen(bytes.data(), bytes.size(), "r"));
  PcapngReader reader(stream.get());
  for (CapturedPacket packet; stream && reader.next(packet);)
    require(packet.time >= 0 && escape(packet.bytes).size() >= packet.bytes.size());
}

void read_program(std::string_view bytes) {
  const Descriptor file(memfd_create("program", 0));
  require(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  require(probe_points(file.get()).size() != 1);
}

}  // namespace
}  // namespace keyheat

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace keyheat;
  if (size == 0) return 0;
  const std::string_view text(reinterpret_cast<const char*>(data + 1), size - 1);
  if (data[0] % 5 == 0) read_name(text);
  if (data[0] % 5 == 1) read_quantity(text);
  if (data[0] % 5 == 2) read_rules(std::string(text));
  if (data[0] % 5 == 3) read_program(text);
  if (data[0] % 5 == 4) read_pcapng(std::string(text));
  return 0;
}
