// A merge by time that keeps few files open.
#include "capture/capture_files.h"

#include <list>
#include <set>

#include "capture/capture_file.h"
#include "capture/frame.h"
#include "capture/steady_time.h"

namespace keyheat {
namespace {

constexpr size_t kPacketsPerProgress = 1 << 14;

struct Input {
  std::string path;
  Nanos first_time = 0;
  std::unique_ptr<CaptureFile> file;  // Open while it is read, or from the start if it is a pipe.
};

struct Plan {
  std::list<Input> inputs;  // By first packet.
  uint64_t total_bytes = 0;
};

Plan plan_reading(const std::vector<std::string>& paths) {
  Plan plan;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& path : paths) {
    auto file = std::make_unique<CaptureFile>(path);
    if (file->is_empty() && paths.size() == 1)
      throw Failure("{} is empty, so it is no capture", file->label());
    if (!seen.emplace(file->status().st_dev, file->status().st_ino).second) continue;
    plan.total_bytes += static_cast<uint64_t>(file->status().st_size);
    plan.inputs.push_back(
        {path, file->packet().time, file->can_reopen() && paths.size() > 1 ? nullptr : std::move(file)});
  }
  plan.inputs.sort([](const Input& a, const Input& b) {
    return std::tie(a.first_time, a.path) < std::tie(b.first_time, b.path);
  });
  return plan;
}

}  // namespace

CaptureSummary read_capture_files(const std::vector<std::string>& paths, SegmentSink& sink, Health& health,
                                  const Progress& progress) {
  auto [inputs, total_bytes] = plan_reading(paths);
  CaptureSummary summary;
  FrameDecoder frames(DLT_RAW);
  SteadyTime steady;
  uint64_t finished_bytes = 0;
  size_t packets = 0;
  Nanos latest = 0;
  Nanos longest_silence = 0;  // Inside a file.
  std::string just_ended;     // The file that the latest packet was the last of.
  const auto next_time = [](const Input& input) {
    return input.file ? input.file->packet().time : input.first_time;
  };
  while (!inputs.empty()) {
    // The first input is read until another has an earlier packet; then it takes its place in the order.
    Input& input = inputs.front();
    if (!input.file) input.file = std::make_unique<CaptureFile>(input.path);
    CaptureFile& file = *input.file;
    const CapturedPacket& packet = file.packet();
    if (!just_ended.empty() && packet.time == input.first_time && packet.time != CaptureFile::kEnded) {
      summary.gaps.push_back({latest, steady.of(packet.time), just_ended, file.label()});
      latest = summary.gaps.back().to;
    }
    const Nanos until = std::min(inputs.size() > 1 ? next_time(*std::next(inputs.begin())) : INT64_MAX,
                                 CaptureFile::kEnded - 1);
    for (just_ended.clear(); packet.time <= until; file.advance()) {
      const Nanos time = steady.of(packet.time);
      if (packets++ > 0) longest_silence = std::max(longest_silence, time - latest);
      latest = time;
      frames.set_link_type(packet.link_type);
      if (const Segment* segment = frames.decode(packet.bytes, packet.wire_bytes, time, health)) {
        if (summary.from == 0) summary.from = time;
        summary.to = std::max(summary.to, time);
        sink.on_segment(*segment);
      }
      if (packets % kPacketsPerProgress == 0) progress(finished_bytes + file.position(), total_bytes);
    }
    if (packet.time == CaptureFile::kEnded) {
      if (const std::optional<Diagnostic>& warning = file.warning()) summary.warnings.push_back(*warning);
      finished_bytes += file.position();
      just_ended = file.label();
      inputs.pop_front();
    } else {
      const auto later =
          std::ranges::find_if(inputs, [&](const Input& other) { return next_time(other) > packet.time; });
      inputs.splice(later, inputs, inputs.begin());
    }
  }
  std::erase_if(summary.gaps, [&](const CaptureSummary::Gap& gap) {
    return gap.to - gap.from <= std::max(2 * longest_silence, kTick / 2);
  });
  return summary;
}

}  // namespace keyheat
