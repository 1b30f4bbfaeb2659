// Gives each script that a worker sees a small id, so that a request need not carry its name.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include "core/crypto.h"
#include "core/hash.h"
#include "parser/commands.h"

namespace keyheat {

class ScriptNames {
 public:
  using Id = uint32_t;  // 0 is no script.
  static constexpr size_t kMaxNameBytes = 128;
  static constexpr size_t kMaxTextBytes = 1 << 20;

  // `argument` is the command's first. A script's text is not kept, and is digested only when it is new.
  Id id_of(Command::Script kind, std::string_view argument) {
    if (ids_.size() >= kMaxScripts / 2) ids_.clear();
    // XXH3 takes longer to set its seed up for a long input than to hash a script in short pieces.
    constexpr size_t kPieceBytes = 240;
    uint64_t hash = kHashSeed + static_cast<uint64_t>(kind);
    for (size_t at = 0; at < argument.size(); at += kPieceBytes)
      hash = hash_bytes(argument.substr(at, kPieceBytes), hash);
    Id& id = ids_[hash];
    if (id != 0) return id;
    id = ++last_id_;
    names_.resize(kMaxScripts);
    auto& [name, tag] = names_[id % kMaxScripts];
    name = kind == Command::Script::kText ? sha1_text(argument) : argument;
    if (kind == Command::Script::kSha1) absl::AsciiStrToLower(&name);
    tag = script_tag(name);
    return id;
  }

  // A SHA-1 or a function's name. Empty if too many others have come since.
  std::string_view name(Id id) const { return has(id) ? names_[id % kMaxScripts].first : std::string_view(); }
  uint32_t tag(Id id) const { return has(id) ? names_[id % kMaxScripts].second : script_tag(""); }

 private:
  static constexpr size_t kMaxScripts = 4096;

  bool has(Id id) const { return id != 0 && last_id_ - id < kMaxScripts; }

  absl::flat_hash_map<uint64_t, Id, Prehashed> ids_;
  std::vector<std::pair<std::string, uint32_t>> names_;  // With their tags.
  Id last_id_ = 0;
};

}  // namespace keyheat
