// One open capture file: pcap or pcapng, plain or compressed.
#pragma once

#include <archive.h>
#include <pcap/pcap.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <optional>

#include "capture/pcapng.h"
#include "core/failure.h"
#include "core/handle.h"

namespace keyheat {

class CaptureFile {
 public:
  static constexpr Nanos kEnded = INT64_MAX;

  // "-" is standard input. Reads the first packet. Throws a Failure if it is no capture.
  explicit CaptureFile(const std::string& path);

  // Its time is kEnded after the last.
  const CapturedPacket& packet() const { return packet_; }
  void advance() {
    pcap_pkthdr* header = nullptr;
    const u_char* data = nullptr;
    const int result = pcap_ ? pcap_next_ex(pcap_.get(), &header, &data) : PCAP_ERROR_BREAK;
    if (result == 1) [[likely]] {
      packet_.bytes = {reinterpret_cast<const char*>(data), header->caplen};
      packet_.wire_bytes = header->len;
      packet_.time = std::clamp<Nanos>(header->ts.tv_sec, 0, UINT32_MAX) * kSecond +
                     std::clamp<Nanos>(header->ts.tv_usec, 0, kSecond);
    } else if (!pcapng_ || !pcapng_->next(packet_)) {
      return end(result == PCAP_ERROR ? pcap_geterr(pcap_.get()) : "");
    }
    ++packets_;
  }

  const std::string& label() const { return label_; }
  bool is_empty() const { return !pcap_ && !pcapng_; }
  bool can_reopen() const { return S_ISREG(status_.st_mode) && label_ != "standard input"; }
  const struct stat& status() const { return status_; }
  // In bytes of the file on disk.
  uint64_t position() const { return static_cast<uint64_t>(std::max<z_off_t>(gzoffset(gzip_.get()), 0)); }
  // Why it could not be read to its end.
  const std::optional<Diagnostic>& warning() const { return warning_; }

 private:
  void open_stream(int descriptor);
  void open_reader();
  void end(std::string_view error);

  std::string label_;
  std::optional<Diagnostic> warning_;
  struct stat status_{};
  std::vector<char> gzip_buffer_;
  std::vector<char> stream_buffer_;
  Handle<gzFile_s, gzclose> gzip_;
  Handle<archive, archive_read_free> archive_;
  Handle<FILE, fclose> stream_;
  Handle<pcap_t, pcap_close> pcap_;
  std::optional<PcapngReader> pcapng_;
  CapturedPacket packet_;
  uint64_t packets_ = 0;
};

}  // namespace keyheat
