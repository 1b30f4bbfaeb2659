// libarchive undoes the compression, and libpcap or PcapngReader reads the packets.
#include "capture/capture_file.h"

#include <fcntl.h>
#include <stdio_ext.h>

#include "capture/frame.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

constexpr size_t kBufferBytes = 16 << 10;  // Larger reads bypass the buffer.

}  // namespace

CaptureFile::CaptureFile(const std::string& path)
    : label_(path == "-" ? "standard input" : escape(path)),
      gzip_buffer_(kBufferBytes),
      stream_buffer_(kBufferBytes) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw Failure("cannot read {}: {}", label_, error_text(errno));
  fstat(descriptor, &status_);
  gzip_.reset(gzdopen(descriptor, "rb"));
  if (S_ISDIR(status_.st_mode))
    throw Failure(Fix{"name the capture files in it"}, "{} is a directory", label_);
  open_stream(descriptor);
  open_reader();
  advance();
  if (pcapng_ && !pcapng_->has_section())
    throw Failure(Fix{"record one with `tcpdump -i any -w FILE port 6379`"},
                  "{} is not a pcap or pcapng capture", label_);
  // The other interfaces of a pcapng may be of use.
  if (pcap_ && !FrameDecoder::supports(packet_.link_type)) {
    throw Failure(Fix{"keyheat reads Ethernet, Linux cooked, raw IP and loopback captures"},
                  "{} has the link type {}", label_,
                  pcap_datalink_val_to_description_or_dlt(packet_.link_type));
  }
}

// The bytes pass through zlib first, since libarchive drops the last 64 KB of a gzip stream that is cut
// short.
void CaptureFile::open_stream(int descriptor) {
  const off_t start = lseek(descriptor, 0, SEEK_CUR);
  archive_.reset(archive_read_new());
  for (const auto support : {archive_read_support_filter_zstd, archive_read_support_filter_xz,
                             archive_read_support_filter_lz4, archive_read_support_filter_bzip2,
                             archive_read_support_format_raw, archive_read_support_format_empty})
    support(archive_.get());
  const auto read_gzip = [](archive* /*reader*/, void* self, const void** bytes) -> la_ssize_t {
    CaptureFile& file = *static_cast<CaptureFile*>(self);
    *bytes = file.gzip_buffer_.data();
    return std::max(gzread(file.gzip_.get(), file.gzip_buffer_.data(), kBufferBytes), 0);
  };
  archive_entry* entry = nullptr;
  if (archive_read_open(archive_.get(), this, nullptr, read_gzip, nullptr) < ARCHIVE_WARN ||
      archive_read_next_header(archive_.get(), &entry) < ARCHIVE_WARN)
    throw Failure("cannot decompress {}: it is cut short or damaged before its first packet", label_);

  // A plain file on disk is read directly, which saves a copy of every byte.
  const bool is_plain = S_ISREG(status_.st_mode) && gzdirect(gzip_.get()) == 1 &&
                        archive_filter_count(archive_.get()) == 1 &&
                        lseek(descriptor, start, SEEK_SET) == start;
  const auto read = [](void* reader, char* to, size_t bytes) -> ssize_t {
    return std::max<ssize_t>(
        archive_read_data(static_cast<archive*>(reader), to, std::min(bytes, kBufferBytes)), 0);
  };
  stream_.reset(is_plain ? fdopen(dup(descriptor), "r")
                         : fopencookie(archive_.get(), "r", {read, nullptr, nullptr, nullptr}));
  if (!stream_) throw Failure("cannot read {}: {}", label_, error_text(errno));
  (void)setvbuf(stream_.get(), stream_buffer_.data(), _IOFBF, stream_buffer_.size());
  __fsetlocking(stream_.get(), FSETLOCKING_BYCALLER);
}

void CaptureFile::open_reader() {
  const int first = fgetc(stream_.get());
  if (first == EOF) return void(warning_ = {fmt::format("{} is empty", label_)});
  (void)ungetc(first, stream_.get());
  if (first == PcapngReader::kFirstByte) return void(pcapng_.emplace(stream_.get()));
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  pcap_.reset(
      pcap_fopen_offline_with_tstamp_precision(stream_.get(), PCAP_TSTAMP_PRECISION_NANO, error.data()));
  if (!pcap_) {
    throw Failure(Fix{"record one with `tcpdump -i any -w FILE port 6379`"},
                  "{} is not a pcap or pcapng capture ({})", label_, error.data());
  }
  std::ignore = stream_.release();  // libpcap closes it now.
  packet_.link_type = pcap_datalink(pcap_.get());
}

void CaptureFile::end(std::string_view error) {
  packet_.time = kEnded;
  int code = Z_OK;
  gzerror(gzip_.get(), &code);
  if (pcapng_) error = pcapng_->error();
  if (code != Z_OK || archive_error_string(archive_.get()) != nullptr)
    error = "its compressed stream breaks off";
  if (error.empty() || warning_) return;
  warning_ = {fmt::format("{} is cut short or damaged after {} packets ({})", label_, packets_, error),
              "the report covers those"};
}

}  // namespace keyheat
