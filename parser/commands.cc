// Joins the generated key positions with each command's role, and indexes them by name.
#include "parser/commands.h"

#include <absl/strings/str_split.h>

#include <vector>

#include "core/ascii.h"
#include "parser/costs.h"
#include "parser/roles.h"

namespace keyheat {
namespace {

using enum Op;
constexpr bool kBlocks = true;

constexpr KeySpec keys(int8_t first, int8_t last, uint8_t step, Op op) {
  return {.kind = KeySpec::Kind::kFixed, .first = first, .last = last, .step = step, .op = op};
}
constexpr KeySpec counted(uint8_t index, uint8_t step, Op op) {
  return {.kind = KeySpec::Kind::kCounted, .anchor = index, .first = 1, .step = step, .op = op};
}
constexpr KeySpec after(std::string_view word, uint8_t from, KeySpec spec,
                        KeySpec::Kind kind = KeySpec::Kind::kAfter) {
  spec.word = word;
  spec.kind = kind;
  spec.anchor = from;
  return spec;
}
constexpr KeySpec under(std::string_view word, KeySpec spec) {
  return after(word, 1, spec, KeySpec::Kind::kUnder);
}
constexpr KeySpec first_half(KeySpec spec) {
  spec.first_half = true;
  return spec;
}

struct Row {
  std::string_view name;
  std::array<KeySpec, 5> specs;
  bool blocks = false;
};

constexpr auto kRows = std::to_array<Row>({
    {"other", {}},
    {"sentinel", {}},
#include "parser/server_commands.inc"
#include "parser/unchecked_commands.inc"
});
static_assert(std::size(kRows) <= kMaxCommands);

// A name's two ends in lower case, and its length. With the middle of a long name, that is all of it.
struct Signature {
  uint64_t head = 0;
  uint64_t tail = 0;

  explicit Signature(std::string_view name) {
    constexpr uint64_t kLowerCase = 0x2020202020202020;
    const char* end = name.data() + name.size();
    if (name.size() >= 8) {
      head = load<uint64_t>(name.data());
      tail = load<uint64_t>(end - 8);
    } else if (name.size() >= 4) {
      head = load<uint32_t>(name.data()) | uint64_t{load<uint32_t>(end - 4)} << 32;
    } else if (name.size() == 3) {
      head = load<uint16_t>(name.data()) | uint64_t{load<uint8_t>(end - 1)} << 16;
    }
    head |= kLowerCase;
    tail = (tail | kLowerCase) ^ (name.size() << 5 & 0xff) ^ name.size() >> 3 << 61;
  }
  bool operator==(const Signature&) const = default;
};

class Table {
 public:
  Table() {
    for (const Row& row : kRows) {
      Command& command = commands_.emplace_back(
          Command{row.name, row.specs, row.blocks, static_cast<CommandId>(commands_.size())});
      for (const KeySpec& spec : row.specs) {
        if (spec.kind > KeySpec::Kind::kFixed) command.words_from = std::min(command.words_from, spec.anchor);
      }
      const KeySpec& spec = row.specs[0];
      command.has_one_key = spec.kind == KeySpec::Kind::kFixed && spec.first == 1 && spec.last == 1 &&
                            spec.op != Op::kNone && row.specs[1].kind == KeySpec::Kind::kNone && !row.blocks;
      if (row.name.starts_with("eval")) command.script = Command::Script::kText;
      if (row.name.starts_with("evalsha")) command.script = Command::Script::kSha1;
      if (row.name.starts_with("fcall")) command.script = Command::Script::kFunction;
      const Signature signature(row.name);
      size_t index = home(signature);
      while (slots_[index].id != 0) index = (index + 1) % slots_.size();
      slots_[index] = {signature, command.id};
    }
    for (const RoleRow& row : kRoles) {
      for (const std::string_view name : std::vector<std::string>(absl::StrSplit(row.names, ' '))) {
        Command& command = commands_[find(name).id];
        command.role = row.role;
        command.type = row.type;
        command.replies = row.replies | kErrorReply;
        command.words_from = std::min(command.words_from, row.words_from);
      }
    }
    for (const CostRow& row : kCosts) {
      for (const std::string_view name : std::vector<std::string>(absl::StrSplit(row.names, ' ')))
        commands_[find(name).id].max_ns_per_byte = row.max_ns_per_byte;
    }
  }

  const Command& find(std::string_view name) const {
    const Signature signature(name);
    size_t index = home(signature);
    while (slots_[index].id != 0 && slots_[index].signature != signature) index = (index + 1) % slots_.size();
    const Command& command = commands_[slots_[index].id];
    return name.size() <= 16 || is_word(name, command.name) ? command : commands_[0];
  }

  std::span<const Command> commands() const { return commands_; }

 private:
  struct Slot {
    Signature signature{""};
    CommandId id = 0;
  };

  static size_t home(const Signature& signature) {
    return ((signature.head + 3 * signature.tail) * 0x9e3779b97f4a7c15) >> 53;
  }

  std::vector<Command> commands_;
  std::array<Slot, 2048> slots_;
};

const Table kTable;

}  // namespace

std::span<const Command> all_commands() { return kTable.commands(); }

const Command& find_command(std::string_view name) { return kTable.find(name); }

}  // namespace keyheat
