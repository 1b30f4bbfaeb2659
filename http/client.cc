// libcurl's options for a bounded request that can be called off.
#include "http/client.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>

#include "core/handle.h"
#include "core/key_name.h"

namespace keyheat {
namespace {

struct Receiver {
  static size_t write(char* data, size_t /*size*/, size_t bytes, void* self) {
    Receiver& receiver = *static_cast<Receiver*>(self);
    if (receiver.body.size() + bytes > receiver.max_bytes) return 0;
    receiver.body.append(data, bytes);
    return bytes;
  }

  std::string& body;
  size_t max_bytes;
};

}  // namespace

HttpResponse fetch(const HttpRequest& request, const std::stop_token& stop) {
  std::array<char, CURL_ERROR_SIZE> cause{};
  const Handle<CURL, curl_easy_cleanup> curl(curl_easy_init());
  Handle<curl_slist, curl_slist_free_all> headers;
  for (const std::string& header : request.headers)
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  const auto is_stopped = [](void* token, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<const std::stop_token*>(token)->stop_requested() ? 1 : 0;
  };
  HttpResponse response;
  Receiver receiver{response.body, request.max_bytes};
  curl_easy_setopt(curl.get(), CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_USERAGENT, "keyheat");
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  if (!request.body.empty()) curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, request.body.c_str());
  if (!request.ca_file.empty()) {
    curl_easy_setopt(curl.get(), CURLOPT_CAINFO, request.ca_file.c_str());
    curl_easy_setopt(curl.get(), CURLOPT_CAPATH, nullptr);
  } else if (const char* bundle = secure_getenv("CURL_CA_BUNDLE"); bundle != nullptr && *bundle != '\0') {
    // As the curl command does.
    curl_easy_setopt(curl.get(), CURLOPT_CAINFO, bundle);
  }
  if (request.avoids_proxy) curl_easy_setopt(curl.get(), CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, request.timeout_seconds);
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  // A stalled name look-up is left to end by itself.
  curl_easy_setopt(curl.get(), CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, Receiver::write);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl.get(), CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl.get(), CURLOPT_XFERINFOFUNCTION, +is_stopped);
  curl_easy_setopt(curl.get(), CURLOPT_XFERINFODATA, &stop);
  const CURLcode code = curl_easy_perform(curl.get());
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &retry_after);
  response.retry_after_seconds = retry_after;
  response.is_refused = code == CURLE_COULDNT_CONNECT;
  if (code == CURLE_WRITE_ERROR) {
    response.error = fmt::format("its answer is longer than {} bytes", request.max_bytes);
  } else if (code != CURLE_OK) {
    response.error = escape(cause[0] != '\0' ? cause.data() : curl_easy_strerror(code));
  } else if (response.status / 100 != 2) {
    response.error = fmt::format("it answered with status {}", response.status);
  }
  return response;
}

}  // namespace keyheat
