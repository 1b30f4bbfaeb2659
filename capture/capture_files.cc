// libpcap over zlib, and a merge by time that keeps few files open.
#include "capture/capture_files.h"

#include <fcntl.h>
#include <pcap/pcap.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <list>
#include <set>

#include "capture/frame.h"
#include "core/failure.h"
#include "core/handle.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

// Larger reads bypass the buffer.
constexpr size_t kBufferBytes = 16 << 10;
constexpr Nanos kNever = std::numeric_limits<Nanos>::max();
constexpr size_t kPacketsPerProgress = 1 << 14;

// One open file, positioned on a packet until it ends.
class CaptureFile {
 public:
  explicit CaptureFile(const std::string& path) : label_(path == "-" ? "standard input" : escape(path)) {
    const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) throw Failure("cannot read {}: {}", label_, error_text(errno));
    fstat(descriptor, &status_);
    gzip_.reset(gzdopen(descriptor, "rb"));
    if (S_ISDIR(status_.st_mode)) throw Failure("{} is a directory; name the capture files in it", label_);
    open_stream(descriptor);
    open_pcap();
    advance();
  }

  Nanos time() const { return time_; }
  bool is_empty() const { return !pcap_; }
  bool can_reopen() const { return S_ISREG(status_.st_mode) && label_ != "standard input"; }
  const struct stat& status() const { return status_; }
  uint64_t position() const { return static_cast<uint64_t>(std::max<z_off_t>(gzoffset(gzip_.get()), 0)); }
  const std::string& warning() const { return warning_; }

  const Segment* decode(Nanos time, Health& health) {
    return frames_.decode({reinterpret_cast<const char*>(data_), header_->caplen}, header_->len, time,
                          health);
  }

  void advance() {
    const int result = pcap_ ? pcap_next_ex(pcap_.get(), &header_, &data_) : PCAP_ERROR_BREAK;
    if (result == 1) [[likely]] {
      ++packets_;
      time_ = std::clamp<Nanos>(header_->ts.tv_sec, 0, UINT32_MAX) * kSecond +
              std::clamp<Nanos>(header_->ts.tv_usec, 0, kSecond);
      return;
    }
    time_ = kNever;
    int code = Z_OK;
    gzerror(gzip_.get(), &code);
    if (result == PCAP_ERROR || code != Z_OK) {
      warning_ =
          fmt::format("{} is cut short or damaged after {} packets ({}); the report covers those", label_,
                      packets_, code != Z_OK ? "its gzip stream breaks off" : pcap_geterr(pcap_.get()));
    }
  }

 private:
  // A plain file on disk is read without zlib, which would cost a copy of every byte.
  void open_stream(int descriptor) {
    const off_t start = lseek(descriptor, 0, SEEK_CUR);
    const auto read = [](void* gzip, char* to, size_t bytes) -> ssize_t {
      return gzread(static_cast<gzFile>(gzip), to, static_cast<unsigned>(std::min(bytes, kBufferBytes)));
    };
    const bool is_plain =
        S_ISREG(status_.st_mode) && gzdirect(gzip_.get()) == 1 && lseek(descriptor, start, SEEK_SET) == start;
    stream_.reset(is_plain ? fdopen(dup(descriptor), "r")
                           : fopencookie(gzip_.get(), "r", {read, nullptr, nullptr, nullptr}));
    if (!stream_) throw Failure("cannot read {}: {}", label_, error_text(errno));
    (void)setvbuf(stream_.get(), buffer_.data(), _IOFBF, buffer_.size());
    __fsetlocking(stream_.get(), FSETLOCKING_BYCALLER);
  }

  void open_pcap() {
    const int first = fgetc(stream_.get());
    if (first == EOF) {
      warning_ = fmt::format("{} is empty", label_);
      return;
    }
    (void)ungetc(first, stream_.get());
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_.reset(
        pcap_fopen_offline_with_tstamp_precision(stream_.get(), PCAP_TSTAMP_PRECISION_NANO, error.data()));
    if (!pcap_) {
      throw Failure(
          "{} is not a pcap or pcapng capture ({}); record one with `tcpdump -i any -w FILE port 6379`",
          label_, error.data());
    }
    std::ignore = stream_.release();  // libpcap closes it now.
    const int link_type = pcap_datalink(pcap_.get());
    if (!FrameDecoder::supports(link_type)) {
      throw Failure(
          "{} has the link type {}; keyheat reads Ethernet, Linux cooked, raw IP and loopback captures",
          label_, pcap_datalink_val_to_description_or_dlt(link_type));
    }
    frames_ = FrameDecoder(link_type);
  }

  std::string label_;
  std::string warning_;
  struct stat status_{};
  std::vector<char> buffer_ = std::vector<char>(kBufferBytes);
  Handle<gzFile_s, gzclose> gzip_;
  Handle<FILE, fclose> stream_;
  Handle<pcap_t, pcap_close> pcap_;
  FrameDecoder frames_{DLT_RAW};
  pcap_pkthdr* header_ = nullptr;
  const u_char* data_ = nullptr;
  Nanos time_ = 0;
  uint64_t packets_ = 0;
};

// Packet time that never runs backwards: a clock that was set back must not fold two seconds into one.
class SteadyTime {
 public:
  Nanos of(Nanos recorded) {
    const Nanos time = std::max(recorded + shift_, kMicrosecond);  // 0 stands for no time at all.
    if (time >= latest_) [[likely]] {
      return latest_ = time;
    }
    if (latest_ - time < kSecond / 2) return time;
    shift_ = std::min(shift_ + latest_ - time, Nanos{UINT32_MAX} * kSecond);
    return latest_;
  }

 private:
  Nanos latest_ = 0;
  Nanos shift_ = 0;
};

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
    if (file->is_empty() && paths.size() == 1) throw Failure("{}, so it is no capture", file->warning());
    if (!seen.emplace(file->status().st_dev, file->status().st_ino).second) continue;
    plan.total_bytes += static_cast<uint64_t>(file->status().st_size);
    plan.inputs.push_back(
        {path, file->time(), file->can_reopen() && paths.size() > 1 ? nullptr : std::move(file)});
  }
  plan.inputs.sort([](const Input& a, const Input& b) {
    return std::tie(a.first_time, a.path) < std::tie(b.first_time, b.path);
  });
  return plan;
}

}  // namespace

std::vector<std::string> read_capture_files(const std::vector<std::string>& paths, SegmentSink& sink,
                                            Health& health, const Progress& progress) {
  auto [inputs, total_bytes] = plan_reading(paths);
  std::vector<std::string> warnings;
  SteadyTime steady;
  uint64_t finished_bytes = 0;
  size_t packets = 0;
  const auto next_time = [](const Input& input) {
    return input.file ? input.file->time() : input.first_time;
  };
  while (!inputs.empty()) {
    // The first input is read until another has an earlier packet; then it takes its place in the order.
    Input& input = inputs.front();
    if (!input.file) input.file = std::make_unique<CaptureFile>(input.path);
    CaptureFile& file = *input.file;
    const Nanos until =
        std::min(inputs.size() > 1 ? next_time(*std::next(inputs.begin())) : kNever, kNever - 1);
    for (; file.time() <= until; file.advance()) {
      if (const Segment* segment = file.decode(steady.of(file.time()), health)) sink.on_segment(*segment);
      if (++packets % kPacketsPerProgress == 0) progress(finished_bytes + file.position(), total_bytes);
    }
    if (file.time() == kNever) {
      if (!file.warning().empty()) warnings.push_back(file.warning());
      finished_bytes += file.position();
      inputs.pop_front();
    } else {
      const auto later =
          std::ranges::find_if(inputs, [&](const Input& other) { return next_time(other) > file.time(); });
      inputs.splice(later, inputs, inputs.begin());
    }
  }
  return warnings;
}

}  // namespace keyheat
