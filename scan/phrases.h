// The words and tables that the text and the page share. All of it is plain text.
#pragma once

#include "scan/report.h"

namespace keyheat {

std::string number_text(uint64_t number);
// "1 key", "2,000 keys".
std::string counted(uint64_t number, std::string_view noun);
// It never rounds to none or to all.
std::string share_text(double share);
// "40 s", "23 h", "7 days".
std::string span_text(double seconds);
// With "~" in front if any of it is an estimate.
std::string memory_text(const KeyTotals& totals);

// Such as "300,000 keys on 10.0.0.5:6379, holding 48.1 MB".
std::string headline_text(const ScanResult& result);
// What stands in place of findings. It is an all-clear only if every key was looked at.
std::string no_findings_text(const ScanResult& result);
// A big key's memory, and why it is so much if its elements do not explain it.
std::string memory_text(const BigKey& big);
// For the findings that are not shown, or empty.
std::string more_findings_text(const ScanReport& report);

struct ScanTable {
  std::string title;
  std::vector<std::string> headings;  // The last column is a name.
  std::vector<std::vector<std::string>> rows;
};

ScanTable pattern_table(const ScanReport& report, const std::vector<ShownPattern>& patterns);
// The largest keys, shards, heavy slots and types, without those that have nothing to say.
std::vector<ScanTable> other_tables(const ScanReport& report);

}  // namespace keyheat
